"""How biased a rate ratio would have to be, by confounding that the model misses, to reverse its conclusion."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from ppl_cf.data.records import EventData
from ppl_cf.diagnostics.finding import Finding, finding
from ppl_cf.diagnostics.sensitivity import Sensitivity
from ppl_cf.diagnostics.verdict import Verdict
from ppl_cf.errors import InputError, require_number

PLAUSIBLE_BIAS = 1.25
AVERAGE = "average"
TITLE = "Tipping points for missed confounding"
EXPLANATION = (
    "The bias to reverse is the factor by which a rate ratio would have to be off for the truth to be no effect; the "
    "bias to doubt is the one that brings its 90% interval to 1. A confounder needs ratios of the E-value with both "
    "treatment and outcome to cause the first. The average ratio, from the first dose on, is the one that a lasting "
    "difference between subjects would bias; a state's ratio is the one that a passing difference at each dose would."
)


class JudgedFit(Protocol):
    """What a tipping point reads of a `HawkesFit`."""

    @property
    def data(self) -> EventData: ...

    def effects(self) -> pd.DataFrame: ...
    def verdict(self, treatments: Sequence[int]) -> Verdict: ...
    def flagged(self, table: pd.DataFrame) -> pd.DataFrame: ...


def tipping_point(
    fit: JudgedFit, effects: pd.DataFrame | None = None, *, plausible_bias: float = PLAUSIBLE_BIAS
) -> Sensitivity:
    """Warns of each clear average effect that a bias under `plausible_bias` would reverse.

    Pass `effects` if `fit.effects()` has been computed already. Pairs that the records cannot answer are left out.

    Examples
    --------
    >>> print(cf.tipping_point(fit))
    """
    require_number(plausible_bias, "`plausible_bias`", above=1)
    effects = fit.effects() if effects is None else effects
    if len(effects) and "average_ratio" not in effects:
        raise InputError("A tipping point needs the average ratios. Pass `fit.effects()`, without average=False.")
    rows, findings = [], []
    for treatment, own in effects.groupby("treatment", sort=False):
        verdict = fit.verdict([fit.data.types.index(treatment)])
        if not verdict.answerable:
            reasons, advice = "; ".join(verdict.reasons), "Quote no effect of it."
            findings.append(finding(f"tipping point of {treatment}", f"none ({reasons})", advice, warn=True))
            continue
        for outcome, states in own[~own["outcome"].isin(list(verdict.refused))].groupby("outcome", sort=False):
            average = _biases(*states.iloc[0][["average_ratio", "average_lower", "average_upper"]])
            rows.append({"treatment": treatment, "outcome": outcome, "ratio": AVERAGE} | average)
            for row in states.itertuples():
                at_dose = _biases(row.rate_ratio, row.lower, row.upper)
                rows.append({"treatment": treatment, "outcome": outcome, "ratio": f"state {row.state}"} | at_dose)
            findings.append(_finding(f"tipping point of {treatment} on {outcome}", average, plausible_bias))
    table = pd.DataFrame(rows, columns=["treatment", "outcome", "ratio", *_biases(1, 1, 1)])
    return Sensitivity(TITLE, EXPLANATION, tuple(findings), fit.flagged(table))


def _biases(ratio: float, lower: float, upper: float) -> dict[str, float]:
    bias = max(ratio, 1 / ratio)
    tipping = {"bias_to_reverse": bias, "bias_to_doubt": max(lower, 1 / upper, 1.0)}
    return {"rate_ratio": ratio, "lower": lower, "upper": upper, **tipping, "e_value": bias + np.sqrt(bias**2 - bias)}


def _finding(check: str, average: dict[str, float], plausible_bias: float) -> Finding:
    if average["bias_to_doubt"] == 1:
        return finding(check, "no clear effect on average, so nothing to reverse; a bias could be hiding one", "")
    figure = (
        f"the average rate ratio of {average['rate_ratio']:.2f} is reversed by a bias of "
        f"{average['bias_to_reverse']:.2f} times, and in doubt at {average['bias_to_doubt']:.2f}"
    )
    advice = "Ask whether the treated differ from the rest by that much, in ways that the records do not show."
    return finding(check, figure, advice, warn=average["bias_to_reverse"] < plausible_bias)
