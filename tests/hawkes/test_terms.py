"""What holds for every term: the two engines agree on it, and so does the slow reference."""

import warnings
from collections import Counter
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_cf as cf
from ppl_cf.counterfactual import replay
from ppl_cf.counterfactual.plan import make_plan
from ppl_cf.counterfactual.replay import Cohort, Replay
from ppl_cf.counterfactual.rules import make_agent
from ppl_cf.data.records import Measurements
from ppl_cf.data.rows import Rows
from ppl_cf.fitting.density import Density
from ppl_cf.hawkes.likelihood import row_terms
from ppl_cf.hawkes.posterior import frailty_posterior
from ppl_cf.hawkes.quadrature import FRAILTY_NODES
from ppl_cf.hawkes.tables import with_tables
from ppl_cf.hawkes.terms import PARAMETERS, TIME_TERMS
from ppl_cf.hawkes.timeline import STEP
from ppl_cf.simulator import charting, intensity, prescribing, rollout, visits
from ppl_cf.simulator.charting import Chart
from tests.support import reference
from tests.support.models import ROLES, mean_and_error, random_fit

EVERY_TERM = dict.fromkeys(TIME_TERMS, True) | {"step": 1.0, "once": ["fever"]}
# These need amounts in the records, and fevers that are episodes.
WITH_DOSES = {
    "once": [],
    "frailty": True,
    "own_half_life": ["crisis -> pill", "pill -> death"],
    "inhibition": ["crisis -> fever"],
}


def cells(table):
    return table.fillna(-1).to_numpy().tolist()


def dated(events, values, subjects, **reading):
    """Hours become date-times, over a night on which the clocks go forward."""
    start = pd.Timestamp("2026-03-28 22:20", tz="Europe/London") + pd.to_timedelta(subjects["subject"] % 7, "h")

    def on_the_clock(table):
        hours = pd.to_timedelta(table["time"].to_numpy(), "h")
        return table.assign(time=pd.DatetimeIndex(start.iloc[table["subject"]]) + hours)

    measurements = None if values is None else on_the_clock(values)
    people = subjects.assign(start=start)
    return cf.read_events(on_the_clock(events), subjects=people, measurements=measurements, **ROLES, **reading)


def made(tick, with_values, switching="time", *, doses=False, group=None):
    rows = [
        *[(0, -0.5, "pill"), (0, 0.5, "crisis"), (0, 1, "crisis"), (0, 1, "pill"), (0, 1.5, "drip"), (0, 2, "fever")],
        *[(0, 2.5, "crisis"), (0, 3, "drip stop"), (0, 3.5, "crisis"), (1, 0.5, "fever"), (1, 2.5, "pill")],
        *[(1, 3.5, "crisis"), (1, 3.5, "death")],
    ]
    # Before the start and at it, tied with events, on a cell's edge, at a death and at the end.
    charts = [
        *[(0, -1, 80, 1.2), (0, 0, 71, None), (0, 1, 55, 4.1), (0, 1.5, None, 2.2), (0, 3, 90, None), (0, 4.5, 62, 0)],
        *[(1, 1.5, 68, None), (1, 2, 59, 7.5), (1, 3.5, 41, None)],
    ]
    values = pd.DataFrame(charts, columns=["subject", "time", "map", "lactate"]) if with_values else None
    events = pd.DataFrame(rows, columns=["subject", "time", "event"])
    subjects, reading = pd.DataFrame({"subject": range(3), "age": [50, 70, 65], "family": [0, 1, 0]}), {}
    settings = EVERY_TERM | {"tick": tick, "switching": switching}
    if doses:
        # A second pill at one instant, a pill of unknown amount, a change of rate and the end of an episode.
        more = [(0, 1, "pill", 2), (0, 2.5, "drip", 0.1), (0, 3, "fever stop", None), (1, 1, "pill", None)]
        amounts = pd.Series([10, 5, 0.3, 8], events.query("event in ('pill', 'drip')").index)
        events = pd.concat([events.assign(amount=amounts), pd.DataFrame(more, columns=[*events, "amount"])])
        reading, settings = {"episodes": ["fever"], "group": group}, settings | WITH_DOSES
    with warnings.catch_warnings(action="ignore", category=cf.DataWarning):
        data = dated(events, values, subjects, covariates=["age"], end=4.5, horizon=4.5, **reading)
    if not with_values:
        return random_fit(cf.Hawkes(**settings), data, seed=0)
    model = cf.Hawkes(**settings, values_by_state=True, log_scale=["lactate"], at_visits=["pill", "drip stop"])
    of_events = made(tick, False, switching, doses=doses, group=group).centre
    of_events.pop("amount_effect", None)
    return model.given(random_fit(model, data, seed=0).centre | of_events, data)


@pytest.fixture(
    scope="module",
    params=[(0.0, True, True), (0.5, True, False), (0.5, False, True)],
    ids=["exact, with doses", "rounded", "rounded, with doses and no values"],
)
def fit(request):
    return made(*request.param[:2], doses=request.param[2])


def test_the_models_under_test_have_every_term():
    assert {*made(0.5, True).priors, *made(0.0, True, doses=True).priors} == set(PARAMETERS)


def test_the_simulators_rates_are_the_likelihoods(fit, monkeypatch):
    """Each record is replayed in plain Python, and in each row the simulator's own workspace is looked at."""
    problem, parameters = fit.problem, fit.problem.parameters(fit.centre)
    cohort = Cohort(problem, 0)
    timeline, place, rows = cohort.timeline, cohort.packing.position, cohort.packing.rows.block(0)
    with cf.precision():
        known = with_tables(problem.structure, parameters, cohort.known)
        terms = jax.jit(row_terms, static_argnums=0)(problem.structure, parameters, rows, known, None)
    world = cohort.abduct([fit.centre], np.zeros(1, int))
    if problem.structure.frailty:
        world.nodes[:] = 7
        own = {name: getattr(terms, name) for name in ("log_rate", "expected", "amounts")}
        terms = terms._replace(**jax.tree.map(lambda by_node: by_node[7], own))
    at, compared, originals = {}, Counter(), dict(vars(rollout))

    def enter_row(setting, model, work, subject, row):
        originals["_enter_row"](setting, model, work, subject, row)
        at["row"] = row

    def wait(setting, model, work, time, factual):
        row, chances = at["row"], np.zeros(2)
        if timeline.inside[row] and factual:
            assert rows.at_risk[:, place[row]].tolist() == (work.at_risk > 0).tolist()
            for state in range(2) if timeline.switch[row] == STEP else ():
                intensity.fill_transition(chances, work.replayed, model, state, problem.step)
                np.testing.assert_allclose(chances, terms.transition[state, :, place[row]], rtol=1e-9)
            if fit.data.variables:
                np.testing.assert_allclose(work.replayed.level, terms.levels.level[:, place[row]], atol=1e-12)
        originals["_wait"](setting, model, work, time, factual)

    def thin_observed(setting, model, work, real_state, state, kind, *noise):
        if timeline.inside[at["row"]]:
            rates = np.zeros(2)
            in_tick = np.polynomial.legendre.leggauss(reference.tick_nodes(fit))
            for node, weight in zip(*in_tick, strict=True):
                earlier = type(work.replayed)(*map(np.copy, work.replayed))
                intensity.age(earlier, model, -problem.tick * (1 + node) / 2)
                rates += [intensity.rate(earlier, model, one, kind) * weight / 2 for one in range(2)]
            log_rate = np.log(rates * work.scale[kind] * work.at_risk[kind])
            np.testing.assert_allclose(
                log_rate, terms.log_rate[:, place[at["row"]]], atol=1e-6 if problem.tick else 1e-12
            )
            compared["events"] += 1
        return originals["_thin_observed"](setting, model, work, real_state, state, kind, *noise)

    def choose(model, work, kind, real_state, state, factual, key, original=visits.choose):
        odds = np.array([intensity.rate(work.replayed, model, one, kind) for one in range(2)])
        odds *= work.scale[kind] * model.visit_gap
        np.testing.assert_allclose(odds / (1 + odds), terms.expected[:, kind, place[at["row"]]], rtol=1e-9)
        original(model, work, kind, real_state, state, factual, key)
        compared["events"] += work.chosen[kind]

    def measure(charts, visit, now, steps, *others, original=visits.measure):
        if timeline.inside[at["row"]]:
            chart, measured, values = (
                Chart(*map(np.copy, charts.replayed)),
                *(one[visit] for one in charts.visits[1::-1]),
            )
            charting.open_visit(chart, charts.model, now)
            one, other = (
                charting.log_density(chart, charts.model, state, steps, measured, values) for state in range(2)
            )
            assert other - one == pytest.approx(np.diff(terms.levels.log_density[:, place[at["row"]]])[0], rel=1e-9)
            compared["values"] += measured.sum()
        original(charts, visit, now, steps, *others)

    def amount_law(history, model, roles, patient, kind):
        means = [
            prescribing.amount_law(history, model, roles, patient._replace(state=one), kind)[0] for one in range(2)
        ]
        row = at["row"] - (timeline.kind[at["row"]] != kind)  # a visit's doses follow its row
        np.testing.assert_allclose(means, terms.amounts.mean[:, problem.structure.titrated.index(kind), place[row]])
        compared["amounts"] += 1
        return prescribing.amount_law(history, model, roles, patient, kind)

    simulator = Replay(cohort, make_plan([], problem))  # first, or the spies would be compiled
    monkeypatch.setattr("ppl_cf.simulator.amounts.amount_law", amount_law)
    for name, spy in (("_enter_row", enter_row), ("_wait", wait), ("_thin_observed", thin_observed)):
        monkeypatch.setattr(rollout, name, spy)
    monkeypatch.setattr(visits, "choose", choose)
    monkeypatch.setattr(visits, "measure", measure)
    monkeypatch.setattr(replay, "run_jobs", replay.run_jobs.py_func)
    with np.errstate(over="ignore"):  # keys wrap round
        simulator.everyone(world)
    assert compared["events"] == fit.data.scored.sum()
    assert compared["amounts"] == 2 * np.isin(fit.data.kind[fit.data.scored], problem.structure.titrated).sum()
    assert compared["values"] == (fit.data.measurements.time > 0).sum()


def test_the_likelihood_equals_the_slow_reference(fit):
    assert fit.log_likelihood == pytest.approx(reference.log_likelihood(fit), abs=1e-6)


def test_three_nodes_are_enough_for_a_concentration_in_a_tick(monkeypatch):
    fit = made(0.5, False, doses=True)
    at_three = reference.subject_likelihood(fit, 0)[0]
    monkeypatch.setattr(reference, "tick_nodes", lambda fit: 12)
    assert 0 < abs(at_three / reference.subject_likelihood(fit, 0)[0] - 1) < 1e-3


@pytest.mark.parametrize("switching", ["event", "subject"])
def test_so_it_does_with_values_under_other_kinds_of_switching(switching):
    fit = made(0.0, True, switching)
    assert fit.log_likelihood == pytest.approx(reference.log_likelihood(fit), abs=1e-6)


def test_a_group_shares_its_frailty(monkeypatch):
    monkeypatch.setattr("ppl_cf.hawkes.wiring.LEAST_GROUPS", 2)
    fit, apart = (made(0.5, False, doses=True, group=group) for group in ("family", None))
    assert fit.log_likelihood == pytest.approx(reference.log_likelihood(fit), abs=1e-6)
    assert abs(fit.log_likelihood - apart.log_likelihood) > 0.01
    assert fit.frailties().loc[0].tolist() == fit.frailties().loc[2].tolist()
    whatif = fit.counterfactual(cf.Schedule("pill", [0.5]), draws=20)
    assert whatif.events_of(2).equals(whatif.events.query("subject == 2").reset_index(drop=True))


@pytest.mark.slow
def test_a_rules_belief_is_the_likelihoods_filter(monkeypatch):
    """The simulator takes each exposure at the midpoint of a wait, so the two are not quite equal."""
    fit = made(0.0, with_values=True, doses=True)
    problem, beliefs = fit.problem.on(fit.data.take(np.array([0]))), {}
    cohort = Cohort(problem, 0)
    simulator = Replay(cohort, make_plan([], problem)._replace(sees="history"))

    def enter_row(setting, model, work, subject, row, original=rollout._enter_row):
        if cohort.timeline.inside[row - 1] and cohort.timeline.switch[row] != STEP:
            beliefs[row - 1] = work.watcher.joint.copy()
        original(setting, model, work, subject, row)

    monkeypatch.setattr(rollout, "_enter_row", enter_row)
    monkeypatch.setattr(replay, "run_jobs", replay.run_jobs.py_func)
    agent = make_agent([], fit.data, 2)._replace(model=problem.parameters(fit.centre))
    with np.errstate(over="ignore"):
        simulator.everyone(cohort.abduct([fit.centre], np.zeros(1, int)), agent)
    rows = [row for row in beliefs if cohort.timeline.width[row + 1] and row >= 0]
    joint, rows = [], rows[1::2]
    for row in rows:  # the record so far, and no more
        now, data = cohort.timeline.time[row], problem.data
        measured = data.measurements.where(data.measurements.time <= now)
        so_far = problem.on(
            replace(data.with_rows(data.rows.where(data.time <= now)), end=np.array([now]), measurements=measured)
        )
        frailty = frailty_posterior(problem.structure, agent.model, so_far.packing, so_far.known)[1][0] @ FRAILTY_NODES
        joint.append([*so_far.read(fit.centre).filtered[-1], frailty])
    assert (np.ptp(joint, axis=0) > 0.3).all()
    ours = [[*beliefs[row].sum(0), beliefs[row].sum(1) @ FRAILTY_NODES] for row in rows]
    np.testing.assert_allclose(ours, joint, atol=0.005)


@pytest.mark.slow
def test_values_may_cross_from_block_to_block(monkeypatch):
    fit = made(0.0, with_values=True, doses=True)
    problem = replace(fit.problem, step=0.02)
    whole, point = Density(problem), fit.density.point(fit.centre)
    monkeypatch.setattr("ppl_cf.hawkes.blocks.block_size", lambda *sizes: 128)
    cut = Density(replace(problem))
    assert cut.records.cut and not whole.records.cut
    for ours, theirs in zip(cut(point), whole(point), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-8)


@pytest.mark.slow
def test_the_gradient_equals_finite_differences(fit):
    density = fit.density
    point, along = density.point(fit.centre), np.random.default_rng(0).normal(size=(5, len(density.site)))
    slopes = [(density(point + 1e-6 * one).value - density(point - 1e-6 * one).value) / 2e-6 for one in along]
    np.testing.assert_allclose(along @ density(point).gradient, slopes, rtol=1e-6)


@pytest.mark.parametrize("coupling", ["separate", "gumbel"])
def test_no_change_gives_back_the_record(fit, coupling):
    whatif = fit.counterfactual(cf.AsObserved(), draws=4, coupling=coupling)
    for table in ("events", "values") if fit.data.variables else ("events",):
        assert cells(getattr(whatif, table).drop(columns="draw")) == cells(getattr(fit.data, table)) * 4


def test_nothing_differs_before_the_first_change_and_noise_is_shared(fit):
    """The drip of subject 0 starts at 1.5, and subject 1 has none."""
    changes = cf.Withhold("drip"), cf.Shift("drip", 0.5)
    whatifs = [fit.counterfactual(change, draws=20, subjects=[0, 1]) for change in changes]
    for table in ("events", "values") if fit.data.variables else ("events",):
        one, other = (getattr(whatif, table).query("subject == 0") for whatif in whatifs)
        observed = cells(getattr(fit.data, table).query("subject == 0 and time < 1.5"))
        assert cells(one.query("time < 1.5").drop(columns="draw")) == observed * 20
        assert cells(one.query("time < 2")) == cells(other.query("time < 2"))
        assert cells(one) != cells(other)
        assert cells(getattr(whatifs[0], f"{table}_of")(0)) == cells(one)


@pytest.mark.slow
def test_on_average_counterfactuals_match_direct_simulation(fit):
    size, change, death = 6000, [cf.Withhold("pill")], fit.data.types.index("death")
    if fit.data.with_amounts:
        change.append(cf.Scale("drip", amount=1.5, rate=2.0))
    values = fit.centre | {"baseline": fit.centre["baseline"] * np.where(fit.data.is_any(["death"]), 0.2, 1)}
    # Full links would let a few of so many subjects run away.
    values |= {name: values[name] / 3 for name in ("link", "charted_link") if name in values}
    if fit.data.variables:  # or the parts of a response could cancel, and leave no change to be seen
        values["response"] = abs(values["response"])
    like = fit.data.sample(size, 0, repeat=True)
    # The simulator keeps amounts within the range that was seen, and these random ones would often leave it.
    scales = fit.problem.amount_scales
    scales = scales._replace(least=scales.least * 0, most=scales.most * np.inf, rounding=scales.rounding * 0)
    problem = replace(fit.problem, amount_scales=scales)
    world = type(fit)(problem.on(like), fit.options, fit.estimate._replace(values=values))
    vars(world)["used"] = {name: value[None] for name, value in values.items()}
    events = world.simulate(size, 4.5, seed=1)
    assert events.query("event == 'fever'")["subject"].is_unique == bool(fit.problem.structure.once)
    assert ((events["time"] % 0.5 == 0).all()) == bool(fit.problem.tick)

    kind = pd.Categorical(events["event"], like.types).codes.astype(int)
    rows = Rows(events["subject"].to_numpy(), events["time"].to_numpy(), kind)
    rows = rows._replace(amount=events["amount"].to_numpy() if fit.data.with_amounts else None).sorted()
    end = np.full(size, 4.5)
    end[rows.subject[rows.kind == death]] = rows.time[rows.kind == death]
    like = replace(like, end=end, **rows._asdict())
    if fit.data.variables:
        measured = world.simulate_values(size, 4.5, seed=1)
        coded = measured.assign(name=pd.Categorical(measured["name"], like.variables).codes.astype(int))
        like = replace(like, measurements=Measurements(*(column.to_numpy() for _, column in coded.items())))
        direct_values = world.simulate_values(size, 4.5, seed=3, intervention=change)
    direct, direct_error = mean_and_error(world.simulate(size, 4.5, seed=3, intervention=change), size, like.types)
    vars(world)["problem"] = problem.on(like)
    types = list(like.types)
    whatif = world.counterfactual(change, draws=1, seed=2)
    replayed, error = mean_and_error(whatif.events, size, types)
    if fit.data.variables:
        tables = (
            table.query("subject % 3 == 0 and name == 'map' and time == 3")
            for table in (whatif.values, direct_values, measured)
        )
        changed, simulated, observed = (table["value"] for table in tables)
        assert stats.ks_2samp(changed, simulated).pvalue > 1e-3
        assert stats.ks_2samp(observed, simulated).pvalue < 1e-3
    assert (abs(replayed - direct) <= 4 * np.hypot(error, direct_error)).all()
    assert (abs(mean_and_error(events, size, types)[0] - direct) > 6 * direct_error).drop("pill").any()
    # The likelihood expects as many events as the simulator made.
    reading = world.problem.read(values)
    expected = np.einsum("rs,rsm->m", reading.responsibility, reading.expected)
    if not fit.problem.tick:
        assert (abs(world.data.counts().sum(0) - expected) < 4 * np.sqrt(expected)).all()
