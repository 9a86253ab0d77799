import json
import os
import pickle
import sys

import numpy as np
import pytest
import xarray as xr

import ppl_cf as cf
from ppl_cf.storage import container
from ppl_cf.storage.codec import decode
from tests.support.models import awkward_records, random_fit


@pytest.fixture(scope="module")
def fit():
    return random_fit(cf.Hawkes(step=0.5), awkward_records(), 0)


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_any_flipped_bit_or_lost_tail_is_noticed(path):
    whole = path.read_bytes()
    for place in [*np.linspace(0, len(whole) - 1, 60).astype(int), len(whole) - 70]:
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in (flipped, whole[: max(place, 8)]):
            path.write_bytes(damaged)
            with pytest.raises(cf.InputError, match=r"fit\.nc.*damaged"):
                cf.load(path)


def test_foreign_files_are_refused(tmp_path):
    path = tmp_path / "other.nc"
    with pytest.raises(cf.InputError, match=r"Cannot read .*other\.nc"):
        cf.load(path)
    for content in (b"", b"subject,time\n", pickle.dumps({"a": 1})):
        path.write_bytes(content)
        with pytest.raises(cf.InputError, match="not a ppl_cf file"):
            cf.load(path)
    xr.Dataset({"x": 1}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(cf.InputError, match="another program"):
        cf.load(path)
    path.write_bytes(container.sealed(path.read_bytes()))
    with pytest.raises(cf.InputError, match="no fit or policy"):
        cf.load(path)


def test_a_newer_format_asks_for_an_upgrade(fit, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT_VERSION", 2)
        fit.save(path)
    with pytest.raises(cf.InputError, match=r"newer ppl_cf.*format 2.*Upgrade"):
        cf.load(path)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({"tabnanny.main": {}}, "newer ppl_cf.*tabnanny"),
        ({"box": {"duration": 2.0, "taper": 1.0}}, "newer ppl_cf.*taper"),
        ({"Normal": {"loc": 0, "scale": 1, "__class__": "x"}}, "newer ppl_cf.*__class__"),
        ({"box": {"duration": 2.0}}, "no fit or policy"),
        ({"fit": {}}, "no fit or policy"),
    ],
)
def test_only_known_tags_and_fields_are_built(tmp_path, manifest, message):
    container.write_file(tmp_path / "odd.nc", json.dumps(manifest), {})
    with pytest.raises(cf.InputError, match=message):
        cf.load(tmp_path / "odd.nc")
    assert "tabnanny" not in sys.modules


def test_a_field_that_a_file_lacks_takes_its_default():
    assert decode({"rule": {"when": "crisis", "give": "pill"}}, {}.get) == cf.Rule("crisis", "pill")


def test_a_failed_write_leaves_the_earlier_file_and_no_draft(fit, path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path.write_text("earlier work")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(cf.InputError, match=r"Cannot write .*No space"):
        fit.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier work"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_private_file_stays_private(fit, path):
    path.chmod(0o600)
    fit.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
