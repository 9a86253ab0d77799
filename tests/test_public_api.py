"""What an editor or a type checker sees of the package is true, and enough to catch a slip."""

import dataclasses
import doctest
import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import ppl_cf as cf
from ppl_cf.counterfactual.whatif import WhatIf
from ppl_cf.fitting.options import FitOptions
from ppl_cf.policy.optimise import OptimizeOptions

ROOT = Path(__file__).parents[1]
START = """\
import ppl_cf as cf

data = cf.read_events(cf.simulate_ward(60), outcomes=["crisis"], treatments=["low", "high", "inert"], end=72.0)
fit: cf.HawkesFit = cf.Hawkes(states=2).fit(data, seed=0)
whatif: cf.Counterfactual = fit.counterfactual([cf.Withhold("high"), cf.Shift("low", by=1.0)], draws=50)
policy: cf.Policy = fit.optimize([cf.Rule("crisis", ["low", "high"])], reward=cf.EventCount({"crisis": -1.0}))
better: bool = policy.evaluate(against=["practice"]).beats_practice
simulated = cf.simulate_traces(100)
traces = cf.read_traces(simulated.measurements, simulated.treatments)
gp: cf.GPFit = cf.CounterfactualGP(classes=3).fit(traces)
"""
SLIPS = {
    "cf.Hawkez()": 'Module has no attribute "Hawkez"',
    "fit.efects()": '"HawkesFit" has no attribute "efects"',
    "cf.Hawkes().fit(data, sead=0)": 'Unexpected keyword argument "sead"',
    "fit.data.n_subject": '"EventData" has no attribute "n_subject"',
    "cf.Hawkes().fit(traces)": 'incompatible type "TraceData"',
    "fit.counterfactual(policy, others='held')": 'Argument "others"',
}


def public_calls():
    for name in cf.__all__:
        found = getattr(cf, name)
        if inspect.isclass(found) or inspect.isfunction(found):
            yield name, found
        if inspect.isclass(found):
            for method, call in inspect.getmembers(found, inspect.isfunction):
                if not method.startswith("_") and call.__module__.startswith("ppl_cf"):
                    yield f"{name}.{method}", call


def examples():
    """Those of every docstring, each in a function of its own."""
    for name, call in public_calls():
        code = "".join(one.source for one in doctest.DocTestParser().get_examples(call.__doc__ or ""))
        if code:
            yield f"def example_{name.replace('.', '_')}() -> None:\n{textwrap.indent(code, '    ')}"


def test_mypy_passes_a_right_script_and_finds_each_slip(tmp_path):
    (tmp_path / "right.py").write_text("\n".join([START, *examples()]))
    (tmp_path / "wrong.py").write_text(START + "\n".join(SLIPS))
    # Other libraries are left unread, which saves most of the time.
    flags = ["--no-site-packages", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    command = [sys.executable, "-m", "mypy", *flags, tmp_path / "right.py", tmp_path / "wrong.py"]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = re.findall(r"(\w+\.py):(\d+): error: (.*)", output)
    first = START.count("\n") + 1
    assert [(file, int(line)) for file, line, _ in errors] == [("wrong.py", first + n) for n in range(len(SLIPS))], (
        output
    )
    for (*_, message), expected in zip(errors, SLIPS.values(), strict=True):
        assert expected in message


def test_every_keyword_is_spelt_out():
    hidden = [
        name
        for name, call in public_calls()
        if inspect.isfunction(call) and inspect.unwrap(call).__code__.co_flags & inspect.CO_VARKEYWORDS
    ]
    assert hidden == []


@pytest.mark.parametrize(
    ("call", "options"),
    [(cf.Hawkes.fit, FitOptions), (cf.CounterfactualGP.fit, FitOptions), (cf.HawkesFit.optimize, OptimizeOptions)],
)
def test_calls_and_study_files_share_their_keywords_and_defaults(call, options):
    """The order counts too: the calls fill in their options by position."""
    assert list(call.__kwdefaults__.items()) == list(dataclasses.asdict(options()).items())


def test_calls_that_pass_keywords_on_take_them_all():
    assert cf.HawkesFit.counterfactual.__kwdefaults__ == WhatIf.__init__.__kwdefaults__
    evaluate = cf.HawkesFit.evaluate.__kwdefaults__
    assert evaluate.keys() == {"against", "draws", *vars(OptimizeOptions())}
    assert cf.Policy.evaluate.__kwdefaults__ == evaluate | {"reward": None}


def test_a_misspelt_keyword_is_met_with_the_right_one():
    with pytest.raises(TypeError, match=r"'sead'\. Did you mean 'seed'"):
        cf.Hawkes().fit(None, sead=0)
