"""What holds for every term: the two engines agree on it, and so does the slow reference."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.counterfactual.plan import make_plan
from ppl_cf.counterfactual.replay import Cohort, Replay
from ppl_cf.counterfactual.rules import roles_of
from ppl_cf.data.spells import Rows
from ppl_cf.hawkes.blocks import Edge
from ppl_cf.hawkes.likelihood import row_terms
from ppl_cf.hawkes.terms import PARAMETERS, TIME_TERMS
from ppl_cf.hawkes.timeline import STEP
from ppl_cf.simulator import intensity
from ppl_cf.simulator.inputs import new_history
from tests.support import reference
from tests.support.models import ROLES, mean_and_error, random_fit

EVERY_TERM = dict.fromkeys(TIME_TERMS, True) | {"step": 1.0, "once": ["fever"]}


def dated(events, subjects, **reading):
    """Hours become date-times, over a night on which the clocks go forward."""
    start = pd.Timestamp("2026-03-28 22:20", tz="Europe/London") + pd.to_timedelta(subjects["subject"] % 7, "h")
    time = pd.DatetimeIndex(start.iloc[events["subject"]]) + pd.to_timedelta(events["time"].to_numpy(), "h")
    return cf.read_events(events.assign(time=time), subjects=subjects.assign(start=start), **ROLES, **reading)


@pytest.fixture(scope="module", params=[0.0, 0.5], ids=["exact", "rounded"])
def fit(request):
    rows = [
        *[(0, -0.5, "pill"), (0, 0.5, "crisis"), (0, 1, "crisis"), (0, 1, "pill"), (0, 1.5, "drip"), (0, 2, "fever")],
        *[(0, 2.5, "crisis"), (0, 3, "drip stop"), (0, 3.5, "crisis"), (1, 0.5, "fever"), (1, 2.5, "pill")],
        *[(1, 3.5, "crisis"), (1, 3.5, "death")],
    ]
    subjects = pd.DataFrame({"subject": range(3), "age": [50, 70, 65]})
    data = dated(
        pd.DataFrame(rows, columns=["subject", "time", "event"]), subjects, covariates=["age"], end=4.5, horizon=4.5
    )
    return random_fit(cf.Hawkes(tick=request.param, **EVERY_TERM), data, seed=0)


def test_the_model_under_test_has_every_term(fit):
    assert set(fit.priors) == set(PARAMETERS)


def test_the_simulators_rates_are_the_likelihoods(fit):
    """Along each record, in each state: the rate of each event, the chance of each switch, and what is at risk."""
    problem, parameters = fit.problem, fit.problem.parameters(fit.centre)
    cohort = Cohort(problem, 0)
    timeline, packing, known, roles = (
        cohort.timeline,
        cohort.packing,
        problem.known,
        roles_of(fit.data, problem.structure),
    )
    with cf.precision():
        rows = packing.rows.block(0)
        terms = row_terms(problem.structure, parameters, rows, known, Edge().counts)
    model = Replay(cohort, make_plan([], problem))._setting(parameters).watcher
    ratio, scale, chances, compared = np.zeros(6), np.zeros(6), np.zeros(2), 0
    for row, place in enumerate(packing.position):
        subject, kind, width = timeline.subject[row], timeline.kind[row], timeline.width[row]
        if row in timeline.first:
            history = new_history(6)
        if width:
            intensity.settle(history, model, roles)
        for state in range(2) if timeline.switch[row] == STEP else ():
            intensity.fill_transition(chances, history, model, state, problem.step)
            np.testing.assert_allclose(chances, terms.transition[state, :, place], rtol=1e-9)
        intensity.age(history, model, width)
        if timeline.inside[row] and timeline.factual[row]:
            assert rows.at_risk[:, place].tolist() == [intensity.is_possible(history, roles, one) for one in range(6)]
        if kind >= 0 and timeline.inside[row]:
            intensity.fill_covariate_ratio(ratio, parameters, known.covariates[subject])
            intensity.fill_scale(scale, ratio, model, timeline.steps[row])
            rates = np.zeros(2)
            for node, weight in zip(*np.polynomial.legendre.leggauss(8), strict=True):  # the mean over its tick, if any
                earlier = type(history)(*map(np.copy, history))
                intensity.age(earlier, model, -problem.tick * (1 + node) / 2)
                rates += [intensity.rate(earlier, model, state, kind) * scale[kind] * weight / 2 for state in range(2)]
            np.testing.assert_allclose(np.log(rates), terms.log_rate[:, place], atol=1e-6 if problem.tick else 1e-12)
            compared += 1
        if kind >= 0:
            history.tied[kind] += 1
    assert compared == fit.data.scored.sum()


def test_the_likelihood_equals_the_slow_reference(fit):
    assert fit.log_likelihood == pytest.approx(reference.log_likelihood(fit), abs=1e-6)


def test_the_gradient_equals_finite_differences(fit):
    density = fit.density
    point, along = density.point(fit.centre), np.random.default_rng(0).normal(size=(5, len(density.site)))
    slopes = [(density(point + 1e-6 * one).value - density(point - 1e-6 * one).value) / 2e-6 for one in along]
    np.testing.assert_allclose(along @ density(point).gradient, slopes, rtol=1e-6)


@pytest.mark.parametrize("coupling", ["separate", "gumbel"])
def test_no_change_gives_back_the_record(fit, coupling):
    events = fit.counterfactual(cf.AsObserved(), draws=4, coupling=coupling).events
    for _, own in events.groupby("draw"):
        assert own.drop(columns="draw").to_numpy().tolist() == fit.data.events.to_numpy().tolist()


def test_on_average_counterfactuals_match_direct_simulation(fit):
    size, change = 6000, cf.Withhold("pill")
    values = fit.centre | {"baseline": fit.centre["baseline"] * [1, 1, 0.2, 1, 1, 1]}
    like = fit.data.sample(size, 0, repeat=True)
    world = type(fit)(fit.problem.on(like), fit.options, fit.estimate._replace(values=values))
    vars(world)["used"] = {name: value[None] for name, value in values.items()}
    events = world.simulate(size, 4.5, seed=1)
    assert events.query("event == 'fever'")["subject"].is_unique
    assert ((events["time"] % 0.5 == 0).all()) == bool(fit.problem.tick)

    kind = pd.Categorical(events["event"], like.types).codes.astype(int)
    rows = Rows(events["subject"].to_numpy(), events["time"].to_numpy(), kind).sorted()
    end = np.full(size, 4.5)
    end[rows.subject[rows.kind == 2]] = rows.time[rows.kind == 2]
    vars(world)["problem"] = fit.problem.on(replace(like, end=end, **rows._asdict()))
    types = list(like.types)
    replayed, error = mean_and_error(world.counterfactual(change, draws=1, seed=2).events, size, types)
    direct, direct_error = mean_and_error(world.simulate(size, 4.5, seed=3, intervention=change), size, types)
    assert (abs(replayed - direct) <= 4 * np.hypot(error, direct_error)).all()
    assert (abs(mean_and_error(events, size, types)[0] - direct) > 6 * direct_error).drop("pill").any()
    # The likelihood expects as many events as the simulator made.
    reading = world.problem.read(values)
    expected = np.einsum("rs,rsm->m", reading.responsibility, reading.expected)
    if not fit.problem.tick:
        assert (abs(world.data.counts().sum(0) - expected) < 4 * np.sqrt(expected)).all()
