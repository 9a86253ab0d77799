"""The errors and warnings that ppl_cf raises, and the wording they share."""

import difflib
import math
import numbers
from collections.abc import Collection
from pathlib import Path

PACKAGE = str(Path(__file__).parent)  # a warning points at the first caller outside it


class InputError(ValueError):
    """A table, file or setting cannot be used. The message names the cause and the mend."""


class RunawayError(RuntimeError):
    """A simulation produced events without bound, so no summary of it would be true."""


class DataWarning(UserWarning):
    """Rows were left out or adjusted while reading. The message counts them."""


class FitWarning(UserWarning):
    """A fit or a result should not be taken at face value."""


def require_known(name: object, valid: Collection[object], what: str) -> None:
    """Refuse a name that is not among the valid ones, and suggest the nearest."""
    if name in valid:
        return
    choices = [str(choice) for choice in valid]
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    shown = ", ".join(map(repr, choices[:20])) + (", ..." if len(choices) > 20 else "")
    raise InputError(f"Unknown {what} {name!r}.{hint} Valid: {shown or 'none'}.")


def require_count(value: object, what: str, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"`{what}` must be a whole number, at least {least}, not {value!r}.")


def require_number(value: object, what: str, *, above: float = -math.inf) -> None:
    """Refuse all but a finite number greater than `above`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not above < float(value) < math.inf:
        bound = f" above {above:g}" if above > -math.inf else ""
        raise InputError(f"{what} must be a finite number{bound}, not {value!r}.")
