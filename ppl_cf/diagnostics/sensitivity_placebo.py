"""A made-up treatment that does nothing. A model that finds an effect of it would misjudge real ones too."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ppl_cf.data.records import EventData
from ppl_cf.data.rows import Rows
from ppl_cf.diagnostics.finding import finding
from ppl_cf.diagnostics.sensitivity import Sensitivity
from ppl_cf.errors import InputError, require_count, require_known
from ppl_cf.fitting.fit import INTERVAL, Fit
from ppl_cf.fitting.options import FitOptions
from ppl_cf.hawkes.problem import HawkesProblem

PLACEBO = "<placebo>"
FAR = 3.0  # standard deviations; wider than the intervals, since every outcome and state is looked at
EXPLANATION = (
    "Made-up doses follow outcomes as often and as late as the real ones do, and change nothing. The model is fitted "
    "again with them, and their true rate ratio is 1. An effect shows that the model misjudges the risk that follows "
    "an outcome, and charges it to whatever is given then. A quiet placebo does not rule out hidden confounding: its "
    "doses know nothing that is not in the records. The negative control in each verdict looks for that."
)


def placebo(fit: Fit[HawkesProblem], like: str, *, seed: int = 0) -> Sensitivity:
    """Fit again with an inert treatment that is timed, and fades, `like` a real one.

    Examples
    --------
    >>> print(cf.placebo(fit, like="high"))
    """
    require_known(like, fit.data.treatments, "treatment")
    require_count(seed, "seed", least=0)
    if fit.options.method == "given":
        raise InputError("A placebo tests a fitted model, and these parameters were given.")
    problem = with_placebo(fit, like, seed)
    options = FitOptions(seed=seed, starts=1, robust=fit.options.robust, progress=fit.options.progress)
    refit = type(fit).of(problem, options, problem.carried_over(fit.problem, fit.estimate.values))
    rows = []
    for outcome in fit.data.outcomes + fit.data.terminal:
        column = problem.coords["effect"].index(f"{PLACEBO} -> {outcome}")
        for state, draws in enumerate(refit.used["log_rate_ratio"][..., column].T):
            centre = refit.centre["log_rate_ratio"][state, column]
            rows.append((outcome, state, np.exp(centre), *np.exp(np.quantile(draws, INTERVAL)), centre / draws.std()))
    table = pd.DataFrame(rows, columns=["outcome", "state", "rate_ratio", "lower", "upper", "z"])
    worst = table.loc[table["z"].abs().idxmax()]
    figure = (
        f"its largest effect is a rate ratio of {worst['rate_ratio']:.2f} on {worst['outcome']} in state "
        f"{worst['state']} (z = {worst['z']:.1f}), where the truth is 1"
    )
    advice = f"Do not trust the effect of {like}. Allow excitation, free the half-lives, or add states."
    found = [finding(f"placebo like {like}", figure, advice, fail=abs(worst["z"]) > FAR)]
    found += [finding("placebo's fit", doubt.rstrip("."), "Do not lean on it.", warn=True) for doubt in refit.doubts()]
    return Sensitivity(f"A placebo given like {like}", EXPLANATION, tuple(found), refit.flagged(table))


def placebo_doses(data: EventData, like: str, seed: int) -> Rows:
    """Each real dose follows an outcome or its subject's start. The placebo follows all of those, at the same rates.

    So its doses depend on the past alone, and not on the hidden state or on anything to come.
    """
    rng, everyone = np.random.default_rng([seed, 8]), np.arange(data.n_subjects)
    outcome = data.is_any(data.outcomes)[data.kind] & data.scored
    starts = Rows(everyone, data.start, np.zeros(data.n_subjects, int))
    cues = starts.joined(Rows(data.subject[outcome], data.time[outcome], np.ones(outcome.sum(), int))).sorted()
    dose = data.kind == data.types.index(like)
    subject, time = data.subject[dose], data.time[dose]
    keys = subject + 1j * np.maximum(time, data.start[subject])
    latest = np.searchsorted(cues.subject + 1j * cues.time, keys, side="right") - 1
    copied = np.repeat(np.arange(len(time)), rng.poisson(1.0, len(time)))
    chosen = np.empty(len(copied), int)
    for kind in (0, 1):
        same = cues.kind[latest[copied]] == kind
        chosen[same] = rng.choice(np.flatnonzero(cues.kind == kind), same.sum())
    doses = Rows(cues.subject[chosen], cues.time[chosen] + (time - cues.time[latest])[copied], np.zeros_like(chosen))
    return doses.where(doses.time < data.end[doses.subject])


def with_placebo(fit: Fit[HawkesProblem], like: str, seed: int) -> HawkesProblem:
    problem, data, settings = fit.problem, fit.data, fit.problem.settings
    doses, source = placebo_doses(data, like, seed), data.types.index(like)
    if not len(doses.time):
        raise InputError(f"{like!r} was given too seldom for a placebo to imitate it.")
    place = len(data.outcomes + data.terminal + data.treatments)  # before the stops
    rows = data.rows._replace(kind=data.kind + (data.kind >= place))
    rows = rows.joined(doses._replace(kind=doses.kind + place)).sorted()
    gaps = data.gaps._replace(kind=data.gaps.kind + (data.gaps.kind >= place))
    dosed = replace(data.with_rows(rows), treatments=(*data.treatments, PLACEBO), gaps=gaps)

    half_life = settings.half_life
    if half_life is None or isinstance(half_life, Mapping):
        half_life = {**(half_life or {}), PLACEBO: problem.half_life_of(source, fit.centre)}
    pairs = {**settings.pairs, (PLACEBO, "*"): "nothing"}
    pairs |= {(PLACEBO, outcome): "modulate" for outcome in data.outcomes + data.terminal}
    # The placebo gets no rate of its own, so that its doses are no evidence of the state.
    modelled = np.insert(np.isin(np.arange(len(data.types)), problem.structure.modelled), place, False)
    settings = replace(settings, half_life=half_life, pairs=pairs, step=problem.step)
    return HawkesProblem.bind(settings, dosed, modelled)
