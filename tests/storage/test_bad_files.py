import os
import pickle
import sys

import numpy as np
import pytest
import xarray as xr

import ppl_cf as cf
from ppl_cf.hawkes.terms import TIME_TERMS
from ppl_cf.storage import container, saving
from tests.storage.support import plain_form
from tests.support.models import awkward_records, random_fit


@pytest.fixture(scope="module")
def fit():
    return random_fit(cf.Hawkes(states=2, step=0.5), awkward_records(), 0)


@pytest.fixture(scope="module")
def content(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "fit.nc"
    fit.save(path)
    return path.read_bytes()


@pytest.fixture
def path(content, tmp_path):
    (tmp_path / "fit.nc").write_bytes(content)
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
        patch.setattr(container, "FORMAT_VERSION", 3)
        fit.save(path)
    with pytest.raises(cf.InputError, match=r"newer ppl_cf.*format 3.*Upgrade"):
        cf.load(path)


@pytest.fixture
def edited(fit, path, monkeypatch):
    """The fit's manifest and arrays, which `cf.load(path)` then finds as the test has left them."""
    contents = container.Contents(2, *plain_form(fit))
    monkeypatch.setattr(saving, "from_netcdf", lambda _: contents)
    return contents


@pytest.mark.parametrize(
    ("place", "name", "value", "message"),
    [
        ("", "holds", "forecast", "newer ppl_cf.*forecast"),
        ("", "model", "tabnanny.main", "newer ppl_cf.*tabnanny"),
        ("", "weights", [1.0], "newer ppl_cf.*weights"),
        ("configuration", "taper", 1.0, "newer ppl_cf.*setting 'taper'"),
        ("fitting", "thin", 2, "newer ppl_cf.*setting 'thin'"),
        ("data", "contacts", ["fever"], "newer ppl_cf.*contacts"),
        ("choices", "time_terms", ["lunar"], "newer ppl_cf.*term 'lunar'"),
        ("choices parameters", "lunar", {}, "newer ppl_cf.*parameter 'lunar'"),
        ("choices priors baseline", "family", "tabnanny.main", "newer ppl_cf.*tabnanny"),
        ("choices priors baseline", "__class__", "x", "newer ppl_cf.*__class__"),
        ("", "choices", {}, "no fit or policy"),
    ],
)
def test_what_this_release_does_not_know_is_refused(edited, path, place, name, value, message):
    section = edited.manifest
    for key in place.split():
        section = section[key]
    section[name] = value
    with pytest.raises(cf.InputError, match=message):
        cf.load(path)
    assert "tabnanny" not in sys.modules


def test_an_unknown_column_of_the_records_is_refused(edited, path):
    edited.arrays["data"]["event_amount"] = np.ones(15)
    with pytest.raises(cf.InputError, match=r"newer ppl_cf.*event_amount"):
        cf.load(path)


def test_a_term_that_is_newer_than_the_file_is_off(edited, path):
    for name in TIME_TERMS:
        del edited.manifest["configuration"][name]
    settings = cf.load(path).problem.settings
    assert {getattr(settings, name) for name in TIME_TERMS} == {False}


def test_a_file_that_cannot_be_loaded_does_not_replace_one_that_can(fit, path, content, monkeypatch):
    whole = saving.to_netcdf
    monkeypatch.setattr(saving, "to_netcdf", lambda manifest, groups: whole(manifest, {}))
    with pytest.raises(KeyError):
        fit.save(path)
    assert path.read_bytes() == content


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
