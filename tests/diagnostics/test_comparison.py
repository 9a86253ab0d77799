import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy.special import gammaln

import ppl_cf as cf
from ppl_cf.diagnostics.comparison import held_out_scores
from ppl_cf.fitting.folds import assign_folds
from tests.support.ward import STAGED


def poisson_records(counts):
    rows = [(one, (index + 0.5) / count, "tick") for one, count in enumerate(counts) for index in range(count)]
    return cf.read_events(pd.DataFrame(rows, columns=["subject", "time", "event"]), outcomes=["tick"], end=1.0)


@pytest.mark.parametrize(("outlier", "refits"), [(6, False), (70, True)])
def test_held_out_scores_match_the_conjugate_answer(outlier, refits):
    counts = np.array([*np.tile([3, 5, 7, 4], 10), outlier])
    fit = cf.Hawkes(states=1, excitation=False, trend=False, tick=0, priors={"baseline": dist.Gamma(1.0, 1.0)}).fit(
        poisson_records(counts)
    )
    shape, rate = 1 + counts.sum() - counts, len(counts)
    exact = gammaln(shape + counts) - gammaln(shape) + shape * np.log(rate) - (shape + counts) * np.log(rate + 1)
    scores, refitted = held_out_scores(fit)
    assert bool(refitted) == refits
    np.testing.assert_allclose(scores, exact, atol=0.1, rtol=0.06)


@pytest.fixture(scope="module")
def data():
    return cf.read_events(STAGED.table(50, seed=0), **STAGED.reading(50, 0))


@pytest.mark.slow
def test_auto_takes_the_fewest_states_that_do_as_well(data):
    fit = cf.Hawkes(states="auto", step=2.0, half_life=2.0, excitation=False, trend=False).fit(data, starts=2)
    assert fit.problem.components == 2
    assert sorted(fit.state_choice.index) == [1, 2, 3]

    one = cf.Hawkes(states=1, step=2.0, half_life=2.0, excitation=False, trend=False).fit(data)
    table = cf.compare({"one": one, "two": fit})
    assert table.index.tolist() == ["two", "one"]
    assert table.loc["one", "elpd_diff"] < -2 * table.loc["one", "dse"] < 0

    with pytest.raises(cf.InputError, match="different records"):
        cf.compare({"all": one, "some": one.refit(data.take(np.arange(40)))})


def test_a_group_is_never_split():
    group = np.random.default_rng(0).integers(30, size=200)
    fold = assign_folds(group, 4, seed=1)
    assert set(fold) == {0, 1, 2, 3}
    assert pd.Series(fold).groupby(group).nunique().max() == 1
