"""Invariants on models of random shape. Each shape compiles its own kernels, so this guards those too."""

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from tests.support.models import random_fit


def random_study(rng):
    def some(*names):
        return [name for name in names if rng.random() < 0.6]

    treatments = ["pill", *some("drip")]
    roles = {"outcomes": ["crisis", *some("fever")], "terminal": some("death", "discharge"), "treatments": treatments}
    subjects = pd.DataFrame({"subject": range(12), "start": rng.integers(3, size=12), "end": 8.0})
    if rng.random() < 0.5:
        subjects["age"] = rng.normal(size=12)
    rows = []
    for one, start in enumerate(subjects["start"]):
        # Whole and half hours, so that ties, history and cell edges are common.
        rows += [(one, rng.integers(-1, 13) / 2, rng.choice([*roles["outcomes"], "pill"])) for _ in range(8)]
        if "drip" in treatments:
            rows += [(one, start + rng.integers(2), "drip"), (one, 4 + rng.integers(3), "drip stop")]
        if roles["terminal"] and one % 2:
            rows.append((one, 6.0, roles["terminal"][one // 2 % len(roles["terminal"])]))
    data = cf.read_events(
        pd.DataFrame(rows, columns=["subject", "time", "event"]),
        subjects=subjects,
        covariates=["age"] if "age" in subjects else [],
        infusions=treatments[1:],
        horizon=8.0 if roles["terminal"] else None,
        **roles,
    )
    model = cf.Hawkes(
        states=int(rng.integers(1, 4)),
        switching=str(rng.choice(["time", "event", "subject"])),
        effects=str(rng.choice(["signed", "additive"])),
        excitation=rng.random() < 0.7,
        step=1.0,
    )
    return random_fit(model, data, rng.integers(1000))


@pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning")
@pytest.mark.parametrize("seed", range(5))
def test_replays_are_possible_records(seed):
    rng = np.random.default_rng(seed)
    fit = random_study(rng)
    data = fit.data
    replay = {"coupling": str(rng.choice(["separate", "gumbel"])), "others": str(rng.choice(["respond", "hold"]))}
    assert (
        fit.counterfactual([], draws=1, **replay)
        .events.drop(columns="draw")
        .equals(data.events.astype({"event": "str"}))
    )

    rule = cf.Rule("crisis", [*data.treatments, None], (0, float(rng.integers(2))))
    reward = cf.EventCount({"crisis": -1} | dict.fromkeys(data.terminal, 1))
    sees = str(rng.choice(["history", "state", "nothing"]))
    policy = fit.optimize(rule, reward, sees=sees, steps=2, batch=8, restarts=1, min_support=0, **replay)
    for change in (policy, cf.Shift(data.treatments[-1], rng.normal()), cf.Withhold("pill")):
        for (subject, _), record in fit.counterfactual(change, draws=3, **replay).events.groupby(["subject", "draw"]):
            assert record["time"].is_monotonic_increasing
            assert record["time"].max() <= data.follow_until[subject]
            assert record.loc[record["event"].isin(data.terminal), "time"].tolist() in ([], [record["time"].max()])
            runs = record.loc[record["event"].str.startswith("drip"), "event"].tolist()
            assert runs == (["drip", "drip stop"] * len(runs))[: len(runs)]
