"""What each database's reader hands over. Everything downstream is the same for all of them."""

from dataclasses import dataclass, field

import pandas as pd

VASOPRESSORS = ("norepinephrine", "vasopressin", "phenylephrine", "epinephrine", "dopamine")
INOTROPES = ("dobutamine", "milrinone")
OUTCOMES = ("low_pressure", "low_urine")
TERMINAL = ("death", "discharge")
BLADDER = "bladder"  # one source of urine, whether it is voided or drawn by a catheter

HISTORY_HOURS = 24.0  # rows charted up to this long before ICU admission are read, as history
TIME_DECIMALS = 6  # finer than a second; times are rounded after arithmetic, so that ties stay ties


@dataclass(frozen=True)
class Charts:
    """A cohort's charted rows. Each frame has a `subject` column; times are hours from ICU admission."""

    cohort: pd.DataFrame  # as `cohort.follow_up` returns it
    fluids: tuple[str, ...]
    infusions: tuple[str, ...]
    weights: pd.DataFrame  # time, value (kg)
    pressures: pd.DataFrame  # time, value (mean, mmHg), arterial (False for a cuff)
    # time, source (BLADDER, or the name of a drain), value (mL since that source's last entry), and measured (False if
    # some urine escaped measurement)
    urine: pd.DataFrame
    volumes: pd.DataFrame  # time, event (one of `fluids`), value (mL), hours (over which it ran)
    pump_rates: pd.DataFrame  # time, event (one of `infusions`), value, unit (as charted): each rate that was set
    rates: pd.DataFrame | None = None  # time, event (one of `infusions`), value (in any unit), site (who charts it)
    sheets: pd.DataFrame | None = None  # time: moments at which every running infusion should have had its rate charted
    runs: pd.DataFrame | None = None  # time, event, stop: spells for which a pump is known to have run
    unrecorded: dict[str, pd.Series] = field(default_factory=dict)  # event -> subjects whose hospital never charts it
    values: dict[str, pd.DataFrame] = field(default_factory=dict)  # time, value: each further variable that it has


def stop_of(infusion: str) -> str:
    return f"{infusion} stop"


def watched(rows: str) -> str:
    """SQL for those of the `rows` (SQL with columns subject and time) that fall while the `cohort` is charted."""
    return f"""
        SELECT * EXCLUDE (charted_until) FROM (
            SELECT charted.* REPLACE (round(time, {TIME_DECIMALS}) AS time), charted_until
            FROM ({rows}) AS charted JOIN cohort USING (subject))
        WHERE time BETWEEN -{HISTORY_HOURS} AND charted_until"""
