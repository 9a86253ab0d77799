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


def finding(check: str, figure: str, next_step: str, *, warn: object = False, fail: object = False) -> Finding:
    return Finding(check, "fail" if fail else "warn" if warn else "ok", figure, next_step if warn or fail else "")


def not_possible(check: str, why: str, next_step: str) -> Finding:
    return Finding(check, NOT_POSSIBLE, why, next_step)


def as_table(findings: Iterable[Finding]) -> pd.DataFrame:
    return pd.DataFrame(list(findings), columns=Finding._fields).drop(columns="misfits").set_index("check")
