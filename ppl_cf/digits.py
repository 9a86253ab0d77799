"""Numbers as a reader should see them."""

import math


def number(value: float, sign: str = "") -> str:
    """Three significant digits, without an exponent for any size that a record is likely to hold."""
    value = float(f"{value:.12g}")  # or two values that differ in their last bit could be rounded apart
    if 999.5 <= abs(value) < 1e12:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}.3g}" if value else "0"


def as_precise_as(width: float, value: float, sign: str = "") -> str:
    """To the last of two significant digits of an interval's `width`."""
    if not 1e-6 < width < 1e12:
        return number(value, sign)
    decimals = 1 - math.floor(math.log10(float(f"{width:.2g}")))
    rounded = round(float(f"{value:.12g}"), decimals)
    return f"{rounded:{sign},.{max(decimals, 0)}f}" if rounded else f"{0:.{max(decimals, 0)}f}"
