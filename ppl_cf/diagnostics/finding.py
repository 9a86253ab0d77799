"""The one shape that every check returns."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd


class Finding(NamedTuple):
    check: str
    verdict: str  # "ok", "warn", or "fail" where results should not be used
    figure: str
    next_step: str  # empty when all is well


def finding(check: str, figure: str, next_step: str, *, warn: object = False, fail: object = False) -> Finding:
    return Finding(check, "fail" if fail else "warn" if warn else "ok", figure, next_step if warn or fail else "")


def as_table(findings: Iterable[Finding]) -> pd.DataFrame:
    return pd.DataFrame(list(findings), columns=Finding._fields).set_index("check")
