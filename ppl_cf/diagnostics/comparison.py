"""Compare fits by how well they predict subjects that they have not seen."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError
from ppl_cf.fitting.fit import Fit

HIGH_PARETO_K = 0.7
FOLDS = 5
MOST_STATES = 6


def held_out_scores(fit: Fit[Any]) -> tuple[np.ndarray, int]:
    """Each group's log predictive density when left out, and for how many that took a refit.

    Pareto-smoothed importance sampling serves where it is reliable. The other groups are really left out, at most a
    fifth of all groups at a time.
    """
    import arviz_stats
    from xarray import DataTree

    from ppl_cf.fitting.idata import labelled

    member = np.unique(fit.data.group, return_inverse=True)[1]

    def by_group(by_subject: np.ndarray) -> np.ndarray:
        totals = np.zeros((member.max() + 1, *by_subject.T.shape[1:]))
        np.add.at(totals, member, by_subject.T)
        return totals.T

    lead, dims = ("chain", "draw"), {"records": ["group"]}
    groups = {
        "posterior": labelled({"lp": fit.draws.stats["lp"]}, {}, {}, lead),
        "log_likelihood": labelled({"records": by_group(fit.draws.by_subject)}, dims, {}, lead),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about high Pareto k, which is dealt with below
        loo = arviz_stats.loo(DataTree.from_dict(groups), pointwise=True)
    scores, unreliable = loo.elpd_i.values.copy(), np.flatnonzero(~(loo.pareto_k.values <= HIGH_PARETO_K))
    folds = int(np.ceil(len(unreliable) / max(len(scores) // FOLDS, 1)))
    for fold in range(folds):
        held = unreliable[fold::folds]
        rest = fit.refit(fit.data.take(np.flatnonzero(~np.isin(member, held))), robust=False)
        likelihoods = np.array(
            [fit.density(fit.density.point(values)).by_subject for values in rest.pick(rest.n_draws, 0)]
        )
        scores[held] = logsumexp(by_group(likelihoods)[:, held], axis=0) - np.log(rest.n_draws)
    return scores, len(unreliable)


def compare(fits: Mapping[str, Fit[Any]]) -> pd.DataFrame:
    """Rank fits to the same records by leave-one-subject-out prediction (by group, where groups were given).

    `elpd_diff` is how far a fit is behind the best, so it is 0 or less; `dse` is its standard error.

    Parameters
    ----------
    fits
        By the name that each has in the table.

    Examples
    --------
    >>> ranking = cf.compare({"two": fit, "one": cf.Hawkes(states=1).fit(data)})
    """
    if not isinstance(fits, Mapping) or not fits or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise InputError("Pass a dict of fits by name, such as {'one': fit1, 'two': fit2}.")
    (first_name, first), *_ = fits.items()
    for name, fit in fits.items():
        if fit.options.method == "given" or len(np.unique(fit.data.group)) < FOLDS:
            raise InputError(f"{name!r} cannot be compared: that needs a fit to at least {FOLDS} subjects or groups.")
        if not _same_evidence(first, fit):
            raise InputError(
                f"{name!r} and {first_name!r} score different records, windows or gaps, so they cannot be compared."
            )
    return _ranked(fits, {name: held_out_scores(fit) for name, fit in fits.items()})


def _same_evidence(one: Fit[Any], other: Fit[Any]) -> bool:
    def scored(fit: Fit[Any]) -> list[np.ndarray]:
        data = fit.data
        arrays = [data.ids, data.group, data.time, *fit.problem.observed[0].values()]
        if isinstance(data, EventData):  # time at risk is scored as well as events
            arrays += [np.array(data.types), data.kind, data.start, data.end, *data.gaps, *data.measurements]
            arrays.append(np.array(fit.problem.structure.choices))  # a chance and a density do not compare
            arrays.append(np.array(fit.problem.structure.titrated))
        return arrays

    ours, theirs = scored(one), scored(other)
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs, strict=True))


def _ranked(fits: Mapping[Any, Fit[Any]], scores: Mapping[Any, tuple[np.ndarray, int]]) -> pd.DataFrame:
    pointwise = pd.DataFrame({name: score for name, (score, _) in scores.items()})
    behind = pointwise.sub(pointwise[pointwise.sum().idxmax()], axis=0)
    root = np.sqrt(len(pointwise))
    table = pd.DataFrame(
        {
            "elpd": pointwise.sum(),
            "se": pointwise.std() * root,
            "elpd_diff": behind.sum(),
            "dse": behind.std() * root,
            "refitted": [refitted for _, refitted in scores.values()],
        }
    )
    if any(fit.doubts() for fit in fits.values()):
        table["warning"] = [" ".join(fit.doubts()) for fit in fits.values()]
    return table.sort_values("elpd", ascending=False, kind="stable")


def choose_states[FitT: Fit[Any]](fit_with: Callable[[int], FitT]) -> tuple[FitT, pd.DataFrame]:
    """The fewest states within two standard errors of the best. States are added until one more is not chosen."""
    fits, scores = {}, {}
    for states in range(1, MOST_STATES + 1):
        fits[states] = fit_with(states)
        if len(np.unique(fits[states].data.group)) < 2:
            raise InputError("Choosing by prediction leaves subjects out in turn, so it needs two subjects or groups.")
        scores[states] = held_out_scores(fits[states])
        table = _ranked(fits, scores).rename_axis("states")
        chosen = int(table.index[table["elpd_diff"] >= -2 * table["dse"]].min())
        if chosen < states:
            break
    return fits[chosen], table
