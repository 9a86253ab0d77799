"""Which quantiles of the draws make an interval."""

import math

from ppl_cf.errors import InputError, require_number
from ppl_cf.fitting.fit import INTERVAL

LEAST_IN_A_TAIL = 2  # draws


def tails(prob: float, draws: int) -> tuple[float, float]:
    require_number(prob, "`prob`")
    if not 0 < prob < 1:
        raise InputError(f"`prob` lies between 0 and 1, such as 0.95, and is not {prob!r}.")
    lower, upper = round((1 - prob) / 2, 12), round((1 + prob) / 2, 12)
    if lower < INTERVAL[0] and lower * draws < LEAST_IN_A_TAIL:
        raise InputError(
            f"{draws} draws cannot show an interval of prob={prob:g}. It takes {math.ceil(LEAST_IN_A_TAIL / lower):,}: "
            "raise `draws` for the what-if and, past 200, for the fit."
        )
    return lower, upper
