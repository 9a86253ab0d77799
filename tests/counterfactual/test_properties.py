"""The properties that any counterfactual sampler must have, for both couplings."""

import math

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from tests.support.models import CLINIC, awkward_records, clinic, mean_and_error, on_events, random_fit

both_couplings = pytest.mark.parametrize("coupling", ["separate", "gumbel"])
COLUMNS = ["subject", "time", "event"]


def assert_same_records(one, other):
    one, other = (
        table[COLUMNS].astype({"event": str}).sort_values(COLUMNS, ignore_index=True) for table in (one, other)
    )
    pd.testing.assert_frame_equal(one, other, check_exact=True, check_dtype=False)


@pytest.fixture(scope="module")
def fit():
    return clinic(200)


@both_couplings
@pytest.mark.parametrize("switching", ["time", "event", "subject"])
def test_no_change_gives_back_the_record(coupling, switching):
    for seed in range(3):
        fit = random_fit(cf.Hawkes(step=1.0, switching=switching), awkward_records(), seed)
        for change, others in ((cf.AsObserved(), "respond"), ([], "hold"), (cf.Shift("drip", 0.0), "respond")):
            whatif = fit.counterfactual(change, draws=8, seed=seed, coupling=coupling, others=others)
            assert whatif.events["draw"].nunique() == 8
            for _, events in whatif.events.groupby("draw"):
                assert_same_records(events, fit.data.events)
            assert (whatif.summary()[["difference", "lower", "upper"]] == 0).all().all()
            assert (whatif.risks()["difference"] == 0).all()


@both_couplings
@pytest.mark.parametrize(
    "change", [cf.Withhold("pill"), cf.Shift("pill", 1.0), cf.Shift("pill", 2.0, "first")], ids=str
)
def test_nothing_differs_before_the_first_change(fit, coupling, change):
    observed = fit.data.events
    first = observed.query("event == 'pill'").groupby("subject")["time"].min().reindex(fit.data.ids, fill_value=np.inf)
    for _, events in fit.counterfactual(change, draws=4, coupling=coupling).events.groupby("draw"):
        assert len(events) != len(observed)
        assert_same_records(*(table[table["time"] < table["subject"].map(first)] for table in (events, observed)))


@both_couplings
def test_a_drug_with_no_path_to_the_outcomes_changes_none(coupling):
    parameters = CLINIC | {"log_rate_ratio": {("drip", "death"): -1.0}, "switch_shift": 0.0}
    fit = clinic(100, parameters=parameters)
    for change in (cf.Withhold("pill"), cf.Schedule("pill", [1, 2, 3]), cf.Rule("fever", "pill", 0.5)):
        for _, events in fit.counterfactual(change, draws=4, coupling=coupling).events.groupby("draw"):
            assert_same_records(events.query("event != 'pill'"), fit.data.events.query("event != 'pill'"))


def test_only_the_separate_coupling_spares_an_outcome_out_of_reach():
    parameters = CLINIC | {"log_rate_ratio": {("pill", "crisis"): -1.0}, "switch_shift": 0.0}
    fit = clinic(100, parameters=parameters)
    observed = set(fit.data.events.query("event == 'fever'")["time"])
    for coupling in ("separate", "gumbel"):
        fevers = fit.counterfactual(cf.Withhold("pill"), draws=4, coupling=coupling).events.query("event == 'fever'")
        assert all(set(times) == observed for _, times in fevers.groupby("draw")["time"]) == (coupling == "separate")


@both_couplings
@pytest.mark.parametrize(
    ("switching", "change"),
    [
        ("time", cf.Withhold("pill")),
        ("time", cf.Withhold("drip")),
        ("time", [cf.Schedule("pill", [1, 4, 7]), cf.Schedule("drip", [2], duration=6)]),
        ("time", cf.Rule("crisis", ["pill", "drip", None], (0.1, 1))),
        ("subject", cf.Withhold("pill")),
    ],
    ids=str,
)
def test_on_average_counterfactuals_match_direct_simulation(coupling, switching, change):
    size = 6000
    fit = clinic(size, switching=switching)
    types = list(fit.data.types)
    replayed, error = mean_and_error(fit.counterfactual(change, draws=1, seed=1, coupling=coupling).events, size, types)
    direct, direct_error = mean_and_error(fit.simulate(size, 12.0, seed=2, intervention=change), size, types)
    assert (abs(replayed - direct) <= 4 * np.hypot(error, direct_error)).all()
    assert (abs(fit.data.counts().mean(0) - direct) > 8 * direct_error)[["crisis", "death"]].any()


@both_couplings
@pytest.mark.parametrize("effect", [math.log(4), -math.log(4)])
def test_poisson_events_are_kept_and_added_as_the_closed_form_says(coupling, effect):
    times = [1.0, 2.5, 4.0, 7.0]
    rows = [(0.0, "pill"), *((time, "crisis") for time in times)]
    fit = on_events(rows, {"baseline": {"crisis": 0.5}, "log_rate_ratio": effect}, half_life={"pill": math.inf})
    events = fit.counterfactual(cf.Withhold("pill"), draws=3000, coupling=coupling).events
    kept = events["time"].isin(times)
    assert kept.sum() / 12000 == pytest.approx(min(math.exp(-effect), 1), abs=0.016)
    assert (~kept).sum() / 3000 == pytest.approx(max(0.5 - 0.5 * math.exp(effect), 0) * 10, abs=0.15)


@both_couplings
def test_lowering_excitation_gives_the_lower_hawkes_mean(coupling):
    """A lasting dose halves the baseline and the branching of a Hawkes process whose mean is known."""
    parameters = {
        "baseline": {"crisis": 1.0},
        "branching": {("crisis", "crisis"): 0.6},
        "log_rate_ratio": math.log(0.5),
    }
    model = cf.Hawkes(states=1, step=1.0, half_life={"pill": math.inf, "crisis": math.log(2)})
    roles = {"outcomes": ["crisis"], "treatments": ["pill"]}
    events = model.given(parameters, **roles).simulate(4000, 10.0)
    fit = model.given(parameters, cf.read_events(events, end=10.0, **roles))

    def mean(rate, branching):
        return (
            rate * 10 / (1 - branching) - rate * branching * -math.expm1(-10 * (1 - branching)) / (1 - branching) ** 2
        )

    summary = fit.counterfactual(cf.Schedule("pill", [0]), draws=2, coupling=coupling).summary().loc["crisis"]
    assert summary["observed"] == pytest.approx(mean(1.0, 0.6), rel=0.03)
    assert summary["counterfactual"] == pytest.approx(mean(0.5, 0.3), rel=0.03)


@both_couplings
def test_deleted_parents_leave_no_children(coupling):
    parameters = {"baseline": {"pill": 0.3}, "branching": {("pill", "crisis"): 1.0, ("crisis", "crisis"): 0.5}}
    rows = [(1, "pill"), (1.5, "crisis"), (2, "crisis"), (4, "crisis")]
    fit = on_events(rows, parameters, effects="additive", half_life=1.0)
    assert fit.counterfactual(cf.Withhold("pill"), draws=200, coupling=coupling).events.empty


def test_two_interventions_meet_the_same_luck():
    """Less protection can only add to the events that more protection lets through."""
    parameters = {"baseline": {"crisis": 2.0}, "log_rate_ratio": -2.0, "exposure_half_life": 2.0}
    fit = on_events([(0.5, "pill"), (3, "pill"), (5, "crisis"), (6, "pill")], parameters)
    fewer, none = (
        set(
            fit.counterfactual(change, draws=50)
            .events.query("event == 'crisis'")[["draw", "time"]]
            .itertuples(index=False)
        )
        for change in (cf.Schedule("pill", [0.5, 6]), cf.Withhold("pill"))
    )
    assert len(fewer) > 100
    assert fewer < none


def test_a_subject_has_the_same_luck_alone_and_with_more_draws(fit):
    change = cf.Withhold("pill")
    crowd = fit.counterfactual(change, draws=12, seed=3).events.query("subject == 17 and draw < 3")
    alone = fit.counterfactual(change, draws=3, seed=3, subjects=17).events
    pd.testing.assert_frame_equal(crowd.reset_index(drop=True), alone)
    assert not fit.counterfactual(change, draws=3, seed=4, subjects=17).events.equals(alone)


def test_whoever_is_saved_goes_on_to_the_horizon():
    roles = {"terminal": ["death"], "treatments": ["pill"], "horizon": 10.0}
    parameters = {"baseline": {"death": 0.1}, "log_rate_ratio": math.log(4)}
    fit = on_events([(0, "pill"), (2, "death")], parameters, roles=roles, half_life={"pill": math.inf})
    whatif = fit.counterfactual(cf.Withhold("pill"), draws=4000)
    assert whatif.events.groupby("draw").size().max() == 1
    curve = whatif.incidence(points=10).set_index("time")["counterfactual"]
    expected = np.where(curve.index >= 2, 1 - 0.75 * np.exp(-0.1 * (curve.index - 2)), 0)
    np.testing.assert_allclose(curve, expected, atol=0.03)
    assert whatif.summary().attrs["counterfactual_time_at_risk"] == pytest.approx(
        2 + 7.5 * (1 - math.exp(-0.8)), rel=0.04
    )


def test_the_saved_are_not_watched_more_closely_than_they_were():
    gaps = pd.DataFrame({"subject": [0], "event": "crisis", "start": 0.0, "stop": 1.5})
    roles = {"outcomes": ["crisis"], "terminal": ["death"], "treatments": ["pill"], "horizon": 10.0, "gaps": gaps}
    parameters = {"baseline": {"crisis": 1.0, "death": 1e-9}, "log_rate_ratio": {("pill", "death"): 18.0}}
    fit = on_events([(0, "pill"), (1.8, "crisis"), (2, "death")], parameters, roles=roles, half_life={"pill": math.inf})
    summary = fit.counterfactual(cf.Withhold("pill"), draws=2000).summary()
    assert summary.loc["crisis", "difference"] == pytest.approx(8 * 0.25, abs=0.13)


def test_a_runaway_is_an_error_and_not_a_number():
    parameters = {"baseline": 1.0, "branching": 3.0, "half_life": 0.5}
    with pytest.raises(cf.RunawayError, match="without bound"):
        cf.Hawkes(states=1).given(parameters, outcomes=["crisis"]).simulate(1, 50.0)


def test_doses_that_prompt_each_other_without_bound_are_a_runaway_too():
    world = cf.Hawkes(states=1).given({"baseline": {"crisis": 1.0}}, outcomes=["crisis"], treatments=["pill"])
    with pytest.raises(cf.RunawayError):
        world.simulate(1, 50.0, intervention=[cf.Rule("crisis", "pill"), cf.Rule("pill", "pill")])


def test_the_replay_compiles_for_the_most_types_allowed():
    roles = {"outcomes": [f"sign {index}" for index in range(99)], "treatments": ["pill"]}
    events = cf.Hawkes(states=1, excitation=False).given({"baseline": 1.0}, **roles).simulate(20, 10.0)
    assert len(events) == pytest.approx(20_000, rel=0.03)
