"""Which quantiles of the draws make an interval."""

import math

from ppl_cf.errors import InputError, require_number
from ppl_cf.fitting.fit import INTERVAL

LEAST_IN_A_TAIL = 2  # draws


def tails(prob: float, draws: int) -> tuple[float, float]:
    """For `np.quantile`. The k-th of n draws has k / (n + 1) of the distribution below it, on average (Weibull's rule).

    NumPy's own rule would make a 95% interval from 200 draws hold 94%.
    """
    require_number(prob, "`prob`")
    if not 0 < prob < 1:
        raise InputError(f"`prob` lies between 0 and 1, such as 0.95, and is not {prob!r}.")
    lower = round((1 - prob) / 2, 12)
    if lower < INTERVAL[0] and lower * draws < LEAST_IN_A_TAIL:
        raise InputError(
            f"{draws} draws cannot show an interval of prob={prob:g}. It takes {math.ceil(LEAST_IN_A_TAIL / lower):,}: "
            "raise `draws` for the what-if and, past 200, for the fit."
        )
    tail = max(lower * (draws + 1) - 1, 0) / max(draws - 1, 1)
    return tail, 1 - tail
