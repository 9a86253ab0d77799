"""Rules and lists of changes, against a slow replay that follows the manual line by line."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

import ppl_cf as cf
from tests.support.models import on_events

ROLES = {"outcomes": ["crisis", "fever"], "treatments": ["pill", "shot", "drip"], "infusions": ["drip"]}
DOSES = ["pill", "shot", "drip", "drip stop"]
END = 12.0
pytestmark = pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning")


def slow_replay(record, gaps, rules):
    """For rules with one option and a fixed delay, where no event changes any rate. The record starts at 0."""
    ruled = {rule.give[0] for rule in rules}
    coming = [(time, name) for time, name in record if time <= 0 or name not in ruled]
    done = []

    def possible(name):
        running = [other for _, other in done if other.startswith("drip")][-1:] == ["drip"]
        return {"drip": not running, "drip stop": running}.get(name, True)

    def latest(name):
        return max((time for time, other in done if other == name), default=-math.inf)

    def answer(rule, now):
        (dose,) = rule.give
        due = any(name == dose for _, name in coming)
        given = sum(name == dose and time > 0 for time, name in done)
        if not due and now >= latest(dose) + rule.min_gap and given < (rule.max_doses or math.inf) and possible(dose):
            coming.append((max(latest(rule.when) + rule.delay[0], 1e-9), dose))

    coming.append((0.0, "start"))
    while coming and (now := min(coming)[0]) <= END:
        arrived = [name for time, name in coming if time == now]
        coming[:] = [(time, name) for time, name in coming if time > now]
        happen = [name for name in arrived if name != "start" and possible(name)]
        happen = [name for name in happen if not any(name == own and a < now <= b for own, a, b in gaps)]
        done += [(now, name) for name in happen]
        for rule in rules if now >= 0 else ():
            already_runs = now == 0 and (rule.when, *rule.give) == ("drip", "drip stop")
            if rule.when in happen or already_runs:
                answer(rule, now)
    return sorted(done)


@pytest.fixture(scope="module")
def ward():
    """On half hours, so that ties, history and events at the start, the end and the edges of gaps are common."""
    rng, rows, gaps = np.random.default_rng(0), [], []
    for subject in range(30):
        opens = rng.integers(0, 20) / 2
        gaps.append((subject, "shot", opens, opens + 2))
        rows += [(subject, rng.integers(-2, 25) / 2, rng.choice(["crisis", "fever", "pill"])) for _ in range(14)]
        edges = np.sort(rng.choice(np.arange(-4, 14), 4, replace=False)) / 2
        rows += [(subject, time, name) for time, name in zip(edges, ["drip", "drip stop"] * 2, strict=True)]
    events = pd.DataFrame(rows, columns=["subject", "time", "event"])
    gaps = pd.DataFrame(gaps, columns=["subject", "event", "start", "stop"])
    data = cf.read_events(events, gaps=gaps, end=END, **ROLES)
    return cf.Hawkes(states=1, excitation=False, step=1.0).given({"baseline": 1e-12}, data), gaps


def random_rule(rng):
    when = str(rng.choice(["crisis", "crisis", "fever", "drip", "drip", "drip stop", "pill"]))
    delay = rng.integers(when in DOSES, 6) / 2
    cap = int(rng.integers(1, 4)) if rng.random() < 0.5 else None
    return cf.Rule(when, str(rng.choice(DOSES)), delay, min_gap=rng.choice([0, 0, 0.75, 2.25]), max_doses=cap)


def by_subject(events):
    records = defaultdict(list)
    for subject, time, name in events[["subject", "time", "event"]].itertuples(index=False):
        records[subject].append((time, name))
    return records


def rounded(record):
    return sorted((round(time, 6), name) for time, name in record)


@pytest.mark.parametrize("seed", range(40))
def test_random_rules_give_what_the_slow_replay_gives(ward, seed):
    fit, gaps = ward
    rng = np.random.default_rng(seed)
    rules = [random_rule(rng) for _ in range(rng.integers(1, 5))]
    whatif = fit.counterfactual(rules, draws=1)
    replayed = by_subject(whatif.events)
    for subject, record in by_subject(fit.data.events).items():
        own_gaps = gaps.query("subject == @subject")[["event", "start", "stop"]].to_numpy()
        expected = rounded(slow_replay(record, own_gaps, rules))
        assert rounded(replayed[subject]) == expected, (subject, rules)
        assert whatif.plan.touched[subject] or expected == rounded(record)


@pytest.mark.parametrize(("begun", "stopped"), [(0.001, 2.001), (0.0, 2.0), (-1.5, 0.5), (-5.0, 0.0)])
def test_a_stop_rule_reaches_an_infusion_that_runs_at_the_start(begun, stopped):
    fit = on_events([(begun, "drip"), (5, "crisis"), (8, "drip stop")], {"baseline": 1e-12}, roles=ROLES)
    whatif = fit.counterfactual(cf.Rule("drip", "drip stop", delay=2.0), draws=1)
    assert whatif.events.query("event == 'drip stop'")["time"].tolist() == pytest.approx([stopped], abs=1e-6)
    assert whatif.summary().loc["drip stop", "counterfactual"] == 1


def test_no_infusion_is_advised_while_it_runs_nor_a_stop_while_it_does_not(ward):
    rules = [cf.Rule("crisis", "drip"), cf.Rule("fever", "drip stop"), cf.Rule("drip", "drip stop", 2.0)]
    policy = ward[0].optimize(rules, cf.EventCount({"crisis": -1}), steps=1, restarts=1, min_support=0)
    history = pd.DataFrame({"time": [1.0, 4.0], "event": ["drip", "drip stop"]})

    def advised(at):
        return policy.recommend(history, at=at).query("probability == 1")["treatment"].tolist()

    assert advised(3.0) == ["nothing", "drip stop", "drip stop"]
    assert advised(5.0) == ["drip", "nothing", "drip stop"]


def edited(events, change, subjects):
    if isinstance(change, cf.Swap):
        return events.replace({"event": {change.old: change.new}})
    kept = events[events["event"] != change.treatment]
    if isinstance(change, cf.Withhold):
        return kept
    added = [(subject, time, change.treatment) for subject in range(subjects) for time in change.times]
    return pd.concat([kept, pd.DataFrame(added, columns=kept.columns)])


@pytest.mark.parametrize("seed", range(25))
def test_a_list_is_applied_in_order_to_new_subjects_and_to_records(seed):
    rng, drugs = np.random.default_rng(seed), ["a", "b", "c"]
    roles = {"outcomes": ["crisis"], "treatments": drugs}
    model = cf.Hawkes(states=1, excitation=False, step=1.0)
    world = model.given({"baseline": 0.5}, **roles)
    changes = []
    for _ in range(rng.integers(2, 5)):
        one, other = rng.permutation(drugs)[:2].tolist()
        choices = [cf.Swap(one, other), cf.Swap(other, one), cf.Withhold(one), cf.Schedule(one, [rng.uniform(1, 9)])]
        changes.append(choices[rng.integers(4)])
    usual = expected = world.simulate(5, 10.0)
    for change in changes:
        expected = edited(expected, change, 5)
    replayed = model.given({"baseline": 0.5}, cf.read_events(usual, end=10.0, **roles)).counterfactual(changes, draws=1)
    for found in (world.simulate(5, 10.0, intervention=changes), replayed.events):
        assert {one: sorted(own) for one, own in by_subject(found).items()} == {
            one: sorted(own) for one, own in by_subject(expected).items()
        }


@pytest.mark.parametrize("before", [[], [cf.Withhold("new")]])
def test_an_infusion_given_in_anothers_place_runs_as_long_as_that_one(before):
    roles = {"outcomes": ["crisis"], "treatments": ["old", "new"], "infusions": ["old", "new"]}
    rates = {"baseline": {"old": 0.5, "old stop": 0.3, "new stop": 20.0}}
    world = cf.Hawkes(states=1, excitation=False, step=1.0).given(rates, **roles)
    usual, swapped = (world.simulate(20, 10.0, intervention=one) for one in ([], [*before, cf.Swap("old", "new")]))
    assert (usual["event"] == "old stop").sum() > 10
    pd.testing.assert_frame_equal(swapped, usual.assign(event=usual["event"].str.replace("old", "new")))
