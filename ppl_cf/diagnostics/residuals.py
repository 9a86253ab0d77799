"""Does the model describe these records? Time-rescaled residuals, and records simulated from the fit."""

import numpy as np
import pandas as pd
from scipy import stats

from ppl_cf.counterfactual.replay import MOST_RUNAWAYS, Cohort
from ppl_cf.counterfactual.simulate import replicate
from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.event_checks import listing
from ppl_cf.diagnostics.finding import Finding, finding, not_possible
from ppl_cf.diagnostics.observed_curves import CurveLayout
from ppl_cf.errors import RunawayError
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.posterior import read_blocks
from ppl_cf.hawkes.problem import HawkesProblem

MOST_SUBJECTS = 1000
REPLICATES = 48
LEAST_RESIDUALS = 20  # of some type; with fewer, hardly any misfit could be seen
FAR = 3.5  # standard deviations


def _rounding(data: EventData) -> float:
    """About the tick, where many times are the same."""
    distinct = np.unique(data.time[data.scored])
    if len(distinct) < 2 or len(distinct) > 0.9 * data.scored.sum():
        return 0.0
    return float(np.median(np.diff(distinct)))


def rescaled_gaps(fit: Fit[HawkesProblem], seed: int = 0) -> pd.DataFrame:
    """Columns event, residual: the expected count between events of a type, which is Exponential(1) if the model holds.

    States and frailties are one draw from their posterior. Records are laid end to end, so censored stretches count.
    Where times were rounded, each event is put at random within the tick that it closes.
    """
    # In random order: ids often follow the length of survival, which would bunch the events.
    data, rng = fit.data.sample(MOST_SUBJECTS, seed), np.random.default_rng([seed, 8])
    problem = fit.problem.on(data.take(rng.permutation(data.n_subjects)))
    cohort = Cohort(problem, seed, fine=True)
    timeline = cohort.timeline
    world = cohort.abduct([fit.centre], np.zeros(1, int))
    path, known = world.paths[0, : len(timeline.time)], cohort.known_at(world.nodes[0])
    reading = read_blocks(problem.structure, problem.parameters(fit.centre), cohort.packing, known)
    clock = np.cumsum(reading.expected[np.arange(len(path)), path], axis=0)
    elapsed, tick = np.cumsum(timeline.width), problem.tick or _rounding(problem.data)
    tick = np.minimum(tick, timeline.time - problem.data.start[timeline.subject])
    moment = elapsed - tick * rng.random(len(elapsed))
    tables = [pd.DataFrame({"event": pd.Series(dtype="str"), "residual": pd.Series(dtype=float)})]
    # A choice at a visit has no waiting time.
    for kind in np.setdiff1d(problem.structure.modelled, problem.structure.choices):
        occurs = (timeline.kind == kind) & timeline.inside & timeline.recorded[:, kind]
        expected = np.interp(np.sort(moment[occurs]), elapsed, clock[:, kind])
        tables.append(pd.DataFrame({"event": fit.data.types[kind], "residual": np.diff(expected, prepend=0)}))
    return pd.concat(tables, ignore_index=True)


def rescaling(fit: Fit[HawkesProblem]) -> Finding:
    residuals = rescaled_gaps(fit).groupby("event")["residual"]
    tests = {str(name): stats.kstest(gaps, "expon") for name, gaps in residuals}
    # With enough events any model is rejected, so the misfit must be large as well as certain.
    poor = [name for name, test in tests.items() if test.pvalue < 0.01 / len(tests) and test.statistic > 0.04]
    if not poor and not (residuals.size() >= LEAST_RESIDUALS).any():
        return not_possible("time rescaling", f"no type has {LEAST_RESIDUALS} events", "More records are needed.")
    worst = min(tests, key=lambda name: tests[name].pvalue)
    figure = f"worst is {worst}: KS distance {tests[worst].statistic:.3f}, p = {tests[worst].pvalue:.2g}"
    advice = f"The timing of {listing(poor)} is not as modelled. Try more states, or mark gaps and infusions."
    return finding("time rescaling", figure, advice, warn=poor)._replace(misfits=tuple(poor))


def _summaries(data: EventData) -> np.ndarray:
    """[statistic, type]: the mean count per subject, its spread, and the median gap between a subject's events."""
    counts, gaps = data.counts(), np.full(len(data.types), np.nan)
    for kind in range(len(gaps)):
        own = (data.kind == kind) & data.scored
        between = np.diff(data.time[own])[np.diff(data.subject[own]) == 0]
        gaps[kind] = np.median(between) if len(between) >= 10 else np.nan
    return np.stack([counts.mean(0), counts.std(0), gaps])


class Replicates:
    """The study run again, under draws of the parameters. Those that ran away are left out."""

    def __init__(self, fit: Fit[HawkesProblem], seed: int = 0) -> None:
        draws, self.data = fit.pick(REPLICATES, seed), fit.data.sample(MOST_SUBJECTS, seed)
        self.layout = CurveLayout(self.data)
        try:
            runs = replicate(fit.problem.on(self.data), draws, seed, self._measure)
        except RunawayError:
            runs = []
        self._runs = [run for run in runs if run is not None]

    def _measure(self, data: EventData) -> tuple[np.ndarray, np.ndarray]:
        return _summaries(data), self.layout.curves(data)

    def measured(self) -> tuple[np.ndarray, np.ndarray]:
        """Each study's summaries, and its curves."""
        if len(self._runs) < REPLICATES / 2:
            raise RunawayError(f"{REPLICATES - len(self._runs)} of {REPLICATES} simulated studies ran away.")
        summaries, curves = map(np.array, zip(*self._runs, strict=True))
        return summaries, curves

    def curve_table(self) -> pd.DataFrame:
        return self.layout.table(self.data, self.measured()[1])


def predictive_table(replicates: Replicates) -> pd.DataFrame:
    """Each statistic of the records, beside its mean and spread over studies simulated from the fit."""
    data, runs = replicates.data, replicates.measured()[0]
    simulated = pd.DataFrame(runs.reshape(len(runs), -1))
    index = pd.MultiIndex.from_product([["mean count", "spread of counts", "median gap"], data.types])
    columns = {"observed": _summaries(data).ravel(), "simulated": simulated.mean(), "sd": simulated.std()}
    table = pd.DataFrame(columns).set_axis(index).rename_axis(["statistic", "event"])
    table = table[(table["sd"] > 0) | (table["observed"] != table["simulated"])].dropna()
    table.attrs["ran_away"] = REPLICATES - len(runs)
    return table


def predictive(replicates: Replicates) -> list[Finding]:
    checks, unstable = ("predicted counts", "predicted gaps"), "See the stability row."
    try:
        table = predictive_table(replicates).reset_index()
    except RunawayError:
        return [finding(check, "most simulated studies ran away", unstable, fail=True) for check in checks]
    lost, miss = table.attrs["ran_away"], (table["observed"] - table["simulated"]).abs()
    far = (miss > FAR * table["sd"]) & (miss > 0.1 * table["simulated"])
    table = table.assign(z=miss / (table["sd"] + 1e-100), far=far)
    found, is_gap = [], table["statistic"] == "median gap"
    for check, rows in zip(checks, (table[~is_gap], table[is_gap]), strict=True):
        if rows.empty:
            found.append(not_possible(check, "too few events recur", "Rely on the other checks."))
        elif lost > MOST_RUNAWAYS * REPLICATES and not rows["far"].any():
            found.append(not_possible(check, f"{lost} of {REPLICATES} simulated studies ran away", unstable))
        else:
            worst = rows.sort_values(["far", "z"]).iloc[-1]
            figure = (
                f"worst is the {worst['statistic']} of {worst['event']}: {worst['observed']:.3g} against "
                f"{worst['simulated']:.3g} ± {worst['sd']:.2g} simulated"
            )
            advice = "The model does not reproduce these records. Try more states, covariates, gaps or infusions."
            misfits = tuple(rows.loc[rows["far"], "event"].unique())
            found.append(finding(check, figure, advice, warn=misfits)._replace(misfits=misfits))
    return found
