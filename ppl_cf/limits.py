"""Stated limits. Each is checked before the memory that it guards is spent."""

from ppl_cf.errors import InputError

LIMITS = {
    "events": 100_000_000,
    "event types": 100,
    "variables": 30,
    "states": 12,
    "grid cells": 100_000_000,
    "draws": 100_000,
}


def require_within(what: str, amount: float, mend: str) -> None:
    if amount > LIMITS[what]:
        raise InputError(f"{amount:,.0f} {what} is past the limit of {LIMITS[what]:,}. {mend}")
