"""Write and read fits and policies, as plain results. docs/reports.md describes the file."""

from collections.abc import Mapping

from ppl_cf.compute import in_float64
from ppl_cf.errors import InputError
from ppl_cf.policy.policy import TunedRules
from ppl_cf.storage import format_1
from ppl_cf.storage.atomic import FilePath, write_atomically
from ppl_cf.storage.container import checked_body, from_netcdf, sealed, to_netcdf
from ppl_cf.storage.fits import SavedFit, read_fit, write_fit
from ppl_cf.storage.plain import Groups, NewerFileError, Section, require_understood
from ppl_cf.storage.policies import read_policy, write_policy

type Saved = SavedFit | TunedRules


@in_float64
def write(result: Saved, path: FilePath) -> None:
    try:
        body = to_netcdf(*_plain_form(result))
        _result_in(body)  # a file that cannot be loaded must not replace one that can
    except ValueError as error:  # an InputError, or text that netCDF cannot hold
        raise InputError(f"Cannot save {path}, and nothing was written. {error}") from error
    write_atomically(path, sealed(body))


@in_float64
def read(path: FilePath) -> Saved:
    """Nothing in the file is run."""
    body = checked_body(path)
    try:
        return _result_in(body)
    except NewerFileError as error:
        raise InputError(f"{path} is from a newer ppl_cf: it holds {error}. Upgrade ppl_cf to read it.") from None
    except Exception as error:  # the checksum held, so the file is as its writer left it
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} holds no fit or policy that this release of ppl_cf can read ({cause}).") from error


def _plain_form(result: Saved) -> tuple[Section, Groups]:
    if isinstance(result, SavedFit):
        holds, (manifest, groups) = "fit", write_fit(result)
    else:
        holds, (manifest, groups) = "policy", write_policy(result)
    return {"holds": holds, **manifest}, groups


def _result_in(body: bytes) -> Saved:
    version, manifest, arrays = from_netcdf(body)
    if version == 1:
        manifest, arrays = format_1.migrate(manifest, arrays)
    require_understood([manifest["holds"]], ("fit", "policy"), "kind of result")
    result = read_fit(manifest, arrays) if manifest["holds"] == "fit" else read_policy(manifest, arrays)
    for found, kept in zip((manifest, arrays), _plain_form(result), strict=True):
        _require_all_read(found, kept)
    return result


def _require_all_read(found: object, kept: object) -> None:
    """Whatever a file holds, and saving its result would not write again, is something that we do not know."""
    if isinstance(found, Mapping) and isinstance(kept, Mapping):
        require_understood(found, kept, "entry")
        for name in found:
            _require_all_read(found[name], kept[name])
    elif isinstance(found, list) and isinstance(kept, list):
        for pair in zip(found, kept, strict=True):
            _require_all_read(*pair)
