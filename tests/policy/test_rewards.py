import pandas as pd
import pytest

import ppl_cf as cf
from ppl_cf.counterfactual.replay import Rollouts
from ppl_cf.policy.rewards import checked_reward

ROWS = [(0, 0, "crisis"), (0, 2, "crisis"), (0, 4, "pill"), (0, 6, "calm"), (0, 8, "death"), (1, 5, "discharge")]
DATA = cf.read_events(
    pd.DataFrame(ROWS, columns=["subject", "time", "event"]),
    subjects=pd.DataFrame({"subject": [0, 1, 2], "end": [8, 5, 10]}),
    outcomes=["crisis", "calm"],
    terminal=["death", "discharge"],
    treatments=["pill"],
    horizon=10,
)


@pytest.mark.parametrize(
    ("reward", "scores"),
    [
        (cf.EventCount({"crisis": -1, "pill": -0.1, "death": -5, "discharge": 2}), [-6.1, 2, 0]),
        (cf.GoodShare(good=["calm", "discharge"], bad=["crisis", "death"]), [(0.6 / 1.6) ** 2, 1, 0.25]),
        (cf.SquaredLoss({"crisis": 0.3, "death": 0.6, "discharge": 0}), [-(0.54**2), 0, 0]),
        (cf.SurvivalTime(death="death", alive="discharge"), [8, 10, 10]),
        (cf.Custom(lambda events: events["time"].sum(), terminal={"death": -100, "discharge": 0}), [-80, 5, 0]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_rewards_score_records_as_defined(reward, scores):
    assert checked_reward(reward, DATA).score(Rollouts.observed(DATA), DATA).tolist() == pytest.approx(scores)


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (cf.EventCount({"crisis": -1, "death": -5}), "no value to 'discharge'"),
        (cf.SurvivalTime(), "no value to 'discharge'"),
        (len, "no value to 'death', 'discharge'"),
        (cf.EventCount({"crises": -1}), "Did you mean 'crisis'"),
        (cf.EventCount({"crisis": float("nan")}), "finite number"),
        ({"crisis": -1}, "such as cf.EventCount"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsafe_or_mistyped_reward_is_refused(reward, message):
    with pytest.raises(cf.InputError, match=message):
        checked_reward(reward, DATA)
