"""The file itself: netCDF with a format version, closed by a checksum of all its bytes."""

import hashlib
import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import h5netcdf
import numpy as np
import xarray as xr

from ppl_cf.errors import InputError
from ppl_cf.storage.atomic import FilePath, write_atomically

FORMAT_VERSION = 1
NETCDF_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# The checksum follows the netCDF data, where other readers ignore it and we can test it before parsing anything:
# the HDF5 library can hang or crash on damaged bytes.
SEAL = b"\nppl_cf sha256 "
SEAL_LENGTH = len(SEAL) + 64


class NewerFileError(Exception):
    """The file holds something that this release does not know."""


def sealed(body: bytes) -> bytes:
    return body + SEAL + hashlib.sha256(body).hexdigest().encode()


def write_file(path: FilePath, manifest: str, groups: Mapping[str, xr.Dataset]) -> None:
    attributes = {"ppl_cf_format": FORMAT_VERSION, "ppl_cf_version": version("ppl-cf")}
    text = xr.Dataset({"json": ("byte", np.frombuffer(manifest.encode(), np.uint8))})
    groups = {**groups, "manifest": text}
    encoding = {
        f"/{group}": {name: {"zlib": True, "complevel": 1} for name in dataset.data_vars}
        for group, dataset in groups.items()
    }
    buffer = io.BytesIO()
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes), **groups})
    tree.to_netcdf(buffer, engine="h5netcdf", encoding=encoding)
    write_atomically(path, sealed(buffer.getvalue()))


@contextmanager
def opened(body: bytes) -> Iterator[tuple[str, Callable[[str], np.ndarray]]]:
    """The manifest, and a function that reads an array by its place in the file."""
    with h5netcdf.File(io.BytesIO(body), "r") as file:
        if (found := int(file.attrs["ppl_cf_format"])) > FORMAT_VERSION:
            raise NewerFileError(f"format {found}, and this release reads up to {FORMAT_VERSION}")
        yield file["manifest/json"][...].tobytes().decode(), lambda place: file[place][...]


def checked_body(path: FilePath) -> bytes:
    """The file's netCDF part, if it is whole."""
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    body, seal = content[:-SEAL_LENGTH], content[-SEAL_LENGTH:]
    if content == sealed(body):
        return body
    if seal.startswith(SEAL):
        raise InputError(f"{path} is damaged: it does not match its checksum. Copy it again, or save it again.")
    if content.startswith(NETCDF_SIGNATURE):
        raise InputError(
            f"{path} has no ppl_cf checksum at its end. It is damaged or cut short, or another program wrote it."
        )
    raise InputError(f"{path} is not a ppl_cf file. `cf.load` reads what `fit.save` and `policy.save` write.")
