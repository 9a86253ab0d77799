"""The file itself: netCDF with a format version, closed by a checksum of all its bytes."""

import hashlib
import io
import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import h5py
import jax
import numpy as np
import xarray as xr

from ppl_cf.errors import InputError
from ppl_cf.storage.atomic import FilePath
from ppl_cf.storage.plain import Arrays, Groups, NewerFileError, Section

FORMAT_VERSION = 2
NETCDF_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# The checksum follows the netCDF data, where other readers ignore it and we can test it before parsing anything:
# the HDF5 library can hang or crash on damaged bytes.
SEAL = b"\nppl_cf sha256 "
SEAL_LENGTH = len(SEAL) + 64
LEAST_COMPRESSED = 4096  # bytes; compression costs each variable an index of about that size


class Contents(NamedTuple):
    format: int
    manifest: Section
    arrays: Mapping[str, Arrays]  # by group


def sealed(body: bytes) -> bytes:
    return body + SEAL + hashlib.sha256(body).hexdigest().encode()


def to_netcdf(manifest: Section, groups: Groups) -> bytes:
    attributes = {"ppl_cf_format": FORMAT_VERSION, "ppl_cf_version": version("ppl-cf")}
    text = json.dumps(manifest, default=_json_value).encode()
    groups = groups | {"manifest": xr.Dataset({"json": ("byte", np.frombuffer(text, np.uint8))})}
    encoding = {
        f"/{group}": {
            name: {"zlib": True, "complevel": 1} for name, array in dataset.items() if array.nbytes >= LEAST_COMPRESSED
        }
        for group, dataset in groups.items()
    }
    buffer = io.BytesIO()
    tree = xr.DataTree.from_dict({"/": xr.Dataset(coords=_shared_labels(groups), attrs=attributes), **groups})
    tree.to_netcdf(buffer, engine="h5netcdf", encoding=encoding)
    return buffer.getvalue()


def _shared_labels(groups: Groups) -> dict[str, xr.DataArray]:
    """Of each axis that several groups label alike. They are written once, at the root, and the groups inherit them."""
    shared = {}
    for axis in dict.fromkeys(str(axis) for dataset in groups.values() for axis in dataset.indexes):
        first, *others = (dataset[axis] for dataset in groups.values() if axis in dataset.dims)
        if others and all(map(first.equals, others)):
            shared[axis] = first
    return shared


def _json_value(value: object) -> object:
    """For what `json` does not know."""
    if isinstance(value, np.generic | np.ndarray | jax.Array):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise InputError(f"A file cannot hold {value!r}, a {type(value).__name__}. Use numbers, text, lists and dicts.")


def from_netcdf(body: bytes) -> Contents:
    """Through h5py: xarray would spend ten times as long on the axes' labels, which the manifest has too."""
    with h5py.File(io.BytesIO(body)) as file:
        if (found := file.attrs["ppl_cf_format"].item()) > FORMAT_VERSION:
            raise NewerFileError(f"format {found}, and this release reads up to {FORMAT_VERSION}")
        arrays = {
            group: {name: _decoded(variable) for name, variable in node.items() if not variable.is_scale}
            for group, node in file.items()
            if isinstance(node, h5py.Group)
        }
    return Contents(found, json.loads(arrays.pop("manifest")["json"].tobytes()), arrays)


def _decoded(variable: h5py.Dataset) -> np.ndarray:
    if h5py.check_string_dtype(variable.dtype):
        return np.asarray(variable.asstr()[...], str)
    coding = {name: variable.attrs[name] for name in ("units", "calendar", "dtype") if name in variable.attrs}
    if not coding:
        return np.asarray(variable[...])
    coded = xr.Dataset({"coded": ("flat", variable[...].ravel(), coding)})
    # Nanoseconds, xarray's default, reach only from 1678 to 2262.
    decoded = xr.decode_cf(coded, decode_times=xr.coders.CFDatetimeCoder(time_unit="us"))
    return decoded["coded"].to_numpy().reshape(variable.shape)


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
