import pytest

from ppl_cf.cli import main
from tests.support.ward import Ward

# One stage, so that the smallest model is the true one. "rare" goes to too few subjects to be judged.
PLAIN = Ward(
    rates={"crisis": (0.4, 0.4), "death": (0.01, 0.01), "drug": (0.1, 0.1), "rare": (0.001, 0.001)},
    outcomes=("crisis",),
    terminal=("death",),
    effects={("drug", "crisis"): (-1.0, -1.0)},
    hours=48.0,
)
DATA = """
[data]
events = "events.csv"
outcomes = ["crisis"]
terminal = ["death"]
treatments = ["drug", "rare"]
horizon = 48.0
end = 48.0
"""
SMALL_MODEL = "[model]\nstates = 1\nexcitation = false\nhalf_life = 3.0\n"


@pytest.fixture(scope="session")
def events():
    return PLAIN.table(60, seed=0).to_csv(index=False)


@pytest.fixture
def study(tmp_path, events):
    """Writes a study file from the sections after [data], beside its table."""
    (tmp_path / "events.csv").write_text(events)

    def write(text="", data=DATA, small=False):
        path = tmp_path / "study.toml"
        path.write_text(data + "\n" + SMALL_MODEL * small + text)
        return path

    return write


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process: its status, output and errors."""
    monkeypatch.setattr("ppl_cf.cli._keep_compiled_code", lambda: None)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
