import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_cf as cf
from ppl_cf.diagnostics.residuals import rescaled_gaps
from tests.support.models import clinic, mean_and_error
from tests.support.ward import INTENSIVE_CARE


@pytest.mark.parametrize("switching", ["time", "event", "subject"])
def test_simulations_pass_time_rescaling(switching):
    residuals = rescaled_gaps(clinic(1000, switching=switching), seed=1)
    assert residuals["event"].nunique() == 6
    for _, gaps in residuals.groupby("event")["residual"]:
        assert stats.kstest(gaps, "expon").pvalue > 0.001


def test_simulation_agrees_with_the_independent_ward():
    ward = INTENSIVE_CARE
    parameters = {
        "baseline": ward.rates,
        "branching": ward.children,
        "log_rate_ratio": ward.effects,
        "switch_rate": ward.switch,
        "initial": [1 - ward.initial, ward.initial],
        "half_life": ward.half_life,
        "exposure_half_life": ward.exposure_half_life,
    }
    roles = {"outcomes": ward.outcomes, "terminal": ward.terminal, "treatments": ward.treatments, "infusions": ["drip"]}
    ours = cf.Hawkes(step=0.2).given(parameters, **roles).simulate(4000, ward.hours)
    theirs = type(ward)(**vars(ward) | {"gap_types": ()}).table(2000, seed=0)
    (mean, error), (other, other_error) = (
        mean_and_error(ours, 4000, ward.rates),
        mean_and_error(theirs, 2000, ward.rates),
    )
    assert (abs(mean - other) < 4 * np.hypot(error, other_error)).all()


def test_a_record_longer_than_the_buffer_comes_out_whole():
    events = cf.Hawkes(states=1, excitation=False).given({"baseline": 1.0}, outcomes=["tick"]).simulate(2, 2e5)
    assert events.groupby("subject").size().tolist() == pytest.approx([2e5, 2e5], rel=0.01)
    assert events.groupby("subject")["time"].is_monotonic_increasing.all()


def test_new_subjects_take_covariates_and_history_from_the_data():
    events = pd.DataFrame({"subject": [0, 1], "time": [5.0, 6.0], "event": ["pill", "crisis"]})
    subjects = pd.DataFrame({"subject": [0, 1], "start": 5.0, "end": 9.0, "frail": [1, 0]})
    data = cf.read_events(events, subjects=subjects, outcomes=["crisis"], treatments=["pill"], covariates=["frail"])
    parameters = {"baseline": {"crisis": 1.0}, "covariate_effect": [[0.5], [0.0]]}
    simulated = cf.Hawkes(states=1).given(parameters, data).simulate(2000, 10.0)
    doses = simulated.query("event == 'pill'")
    assert doses["time"].tolist() == [0.0] * 1000
    frail = simulated.query("event == 'crisis'")["subject"].isin(doses["subject"])
    assert [frail.sum(), (~frail).sum()] == pytest.approx(1e4 * np.exp([0.5, -0.5]), rel=0.05)


def test_new_subjects_can_have_their_drugs_swapped_but_not_shifted():
    roles = {"outcomes": ["crisis"], "treatments": ["old", "new"]}
    world = cf.Hawkes(states=1).given({"baseline": {"old": 1.0}}, **roles)
    usual, swapped = (world.simulate(5, 10.0, intervention=change) for change in ([], cf.Swap("old", "new")))
    pd.testing.assert_frame_equal(swapped, usual.assign(event="new"))
    with pytest.raises(cf.InputError, match="new subjects have none"):
        world.simulate(5, 10.0, intervention=cf.Shift("old", 1.0))


def test_written_parameters_are_checked():
    model, roles = cf.Hawkes(states=1), {"outcomes": ["crisis"]}
    for parameters, message in (
        ({"baseline": {"crises": 1}}, "Did you mean 'crisis'"),
        ({"baseline": -1}, "positive"),
        ({"baseline": [1, 2, 3]}, "axes"),
        ({"baseline": 1, "branching": 0.5}, "Give 'half_life'"),
    ):
        with pytest.raises(cf.InputError, match=message):
            model.given(parameters, **roles)
