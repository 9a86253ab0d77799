"""Small fits whose labels would break a page, a plot or a spreadsheet. Each is made once."""

import warnings
from functools import cache

import pandas as pd

import ppl_cf as cf
from ppl_cf.api.hawkes_fit import HawkesFit
from tests.support.ward import Ward

CRISIS = "<script>document.title='ran'</script>"
PILL = r"_$\nonsense$ mg/kg"
RARE = "=1+1 \N{CJK UNIFIED IDEOGRAPH-85AC} <b>"
DEATH = "</p>{{7*7}}"
WARD = Ward(
    rates={CRISIS: (0.5, 0.5), DEATH: (0.003, 0.003), PILL: (0.15, 0.15), RARE: (0.004, 0.004)},
    outcomes=(CRISIS,),
    terminal=(DEATH,),
    effects={(PILL, CRISIS): (-1.0, -1.0)},
    hours=24.0,
)
MODEL = cf.Hawkes(states=1, excitation=False, half_life=3.0, step=1.0)


@cache
def records():
    """The pill is well tried, the other treatment is not, and there are too few deaths to speak of."""
    table, reading = WARD.table(60, 0), WARD.reading(60, 0)
    for frame in (table, reading["subjects"]):
        frame["subject"] = frame["subject"].map("bed-{:03}".format)
    return cf.read_events(table, **reading)


@cache
def fitted(method="map"):
    options = {"chains": 2, "draws": 100, "warmup": 50} if method == "nuts" else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cf.FitWarning)  # the chains are short
        return MODEL.fit(records(), method=method, **options)


def unconverged():
    fit = fitted()
    return HawkesFit(fit.problem, fit.options, fit.estimate._replace(stop="ran out of steps"), fit.draws)


@cache
def withheld(treatment):
    return fitted().counterfactual(cf.Withhold(treatment), draws=20)


@cache
def policy():
    rule, reward = cf.Rule(CRISIS, [PILL, None], (0.1, 2.0)), cf.EventCount({CRISIS: -1.0, DEATH: -5.0})
    return fitted().optimize(rule, reward, steps=12, batch=16, allow_harm=True)


@cache
def gp_fit():
    measurements, doses, _ = cf.simulate_traces(30, seed=0)
    traces = cf.read_traces(measurements, doses.assign(event=PILL))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cf.FitWarning)
        model = cf.CounterfactualGP(1, {PILL: cf.Box(2.0)}, actions=cf.Actions(window=2.0))
        return model.fit(traces, draws=40)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one, other, check_exact=True)
