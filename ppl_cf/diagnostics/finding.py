"""The one shape that every check returns."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

NOT_POSSIBLE = "not possible"  # the check had no power, or its own fit or simulations failed. That is no pass
VERDICTS = ("fail", "warn", NOT_POSSIBLE, "ok")  # the worst first


class Finding(NamedTuple):
    check: str
    verdict: str  # one of VERDICTS; "fail" where results should not be used
    figure: str
    next_step: str  # empty when all is well
    misfits: tuple[str, ...] = ()  # the event types that the model does not reproduce
    remedy: str = ""  # where it fails: the records, or the narrower question, that would pass


def finding(
    check: str, figure: str, next_step: str, *, warn: object = False, fail: object = False, remedy: str = ""
) -> Finding:
    if fail:
        return Finding(check, "fail", figure, next_step, remedy=remedy)
    return Finding(check, "warn", figure, next_step) if warn else Finding(check, "ok", figure, "")


def not_possible(check: str, why: str, next_step: str) -> Finding:
    return Finding(check, NOT_POSSIBLE, why, next_step)


def as_table(findings: Iterable[Finding]) -> pd.DataFrame:
    return pd.DataFrame(list(findings), columns=Finding._fields).drop(columns=["misfits", "remedy"]).set_index("check")
