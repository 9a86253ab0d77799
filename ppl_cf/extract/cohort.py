"""Who is in the cohort, and for how long each subject is followed."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ppl_cf.errors import InputError
from ppl_cf.extract.charts import TIME_DECIMALS
from ppl_cf.extract.ledger import Ledger
from ppl_cf.extract.settings import Settings

OLDEST = 90.0  # every database hides ages over 89, each in its own way
SAME_EXIT_HOURS = 0.25  # the ICU's clock and the hospital's differ by minutes about one and the same exit
SIGN_OF_LIFE = 20.0  # a pulse, or a mean pressure in mmHg, of at least this

# From windows (subject, charted_until) to the pulses or mean pressures (subject, time, value) charted in them
VitalSigns = Callable[[pd.DataFrame], pd.DataFrame]


def follow_up(
    stays: pd.DataFrame,
    recorded: pd.Series,
    unrecorded_reason: str,
    vital_signs: VitalSigns,
    settings: Settings,
    ledger: Ledger,
) -> pd.DataFrame:
    """Choose the cohort from all ICU stays, and follow each subject to death, hospital discharge or the horizon.

    `stays` has subject, patient, admission, order (of stays within an admission), age, start (when sepsis was known;
    NaN for never), icu_exit, hospital_exit, and fate (death, discharge, or missing). `recorded` marks the stays whose
    treatments can be seen. The result adds end and charted_until; fate is missing for a censored subject.

    Everyone is followed on to the ward, not only those who die there, and no stay is dropped for being short.
    """
    stays = stays.round(dict.fromkeys(["start", "icu_exit", "hospital_exit"], TIME_DECIMALS)).assign(recorded=recorded)
    stays = stays.sort_values(["admission", "order", "subject"])
    if stays.subject.duplicated().any():
        raise InputError(
            f"ICU stay {stays.subject[stays.subject.duplicated()].iloc[0]} is listed twice. "
            "Use the tables as they are distributed."
        )

    def keep(kept: pd.Series, reason: str) -> pd.DataFrame:
        return _keep(stays, kept, reason, ledger)

    stays = keep(stays.subject.notna(), "all ICU stays")
    stays = keep(stays.start.notna(), "no sepsis diagnosis")
    stays = keep(stays.age >= settings.min_age, f"age under {settings.min_age:g} or unknown")
    stays = keep(~stays.admission.duplicated(), "a later sepsis stay of the same hospital admission")
    stays = keep(stays.recorded, unrecorded_reason)
    stays = stays.assign(hospital_exit=_hospital_exits(stays, vital_signs, ledger))
    in_icu = (stays.icu_exit > stays.start) & (stays.hospital_exit > stays.start)
    stays = keep(in_icu, "time of leaving is missing, or not after the start")

    horizon = (stays.start + settings.horizon).round(TIME_DECIMALS)
    end = np.minimum(stays.hospital_exit, horizon)
    ended = stays.hospital_exit <= horizon
    went_to_ward = stays.hospital_exit - stays.icu_exit > SAME_EXIT_HOURS
    ledger.adjust(~ended, "stays", "still in hospital at the horizon: censored there")
    ledger.adjust(ended & stays.fate.isna(), "stays", "left hospital, alive or dead unknown: censored there")
    cohort = stays[["subject", "patient", "start"]].assign(
        end=end,
        charted_until=np.minimum(stays.icu_exit.where(went_to_ward, np.inf), end),
        fate=stays.fate.where(ended),
        age=stays.age.clip(upper=OLDEST),
    )
    return cohort.sort_values("subject", ignore_index=True)


def _keep(stays: pd.DataFrame, kept: pd.Series, reason: str, ledger: Ledger) -> pd.DataFrame:
    if not kept.any():
        raise InputError(f"No ICU stay is left: the last {len(kept):,} were excluded as '{reason}'.")
    return ledger.keep(stays, kept, "stays", reason)


def _hospital_exits(stays: pd.DataFrame, vital_signs: VitalSigns, ledger: Ledger) -> pd.Series:
    """The hospital's stamp, unless the ICU charts the patient alive after it: it may be a bare date, or a wrong one.

    A death then moves to the last sign of life, and not to the ICU's own stamp, which comes hours later, when the bed
    is free. Any other exit moves to the ICU's stamp.
    """
    doubtful = stays[stays.hospital_exit < stays.icu_exit - SAME_EXIT_HOURS]
    if doubtful.empty:
        return stays.hospital_exit
    signs = vital_signs(doubtful[["subject"]].assign(charted_until=doubtful.icu_exit))
    last_sign = stays.subject.map(signs[signs.value >= SIGN_OF_LIFE].groupby("subject").time.max())
    too_early = last_sign > stays.hospital_exit + SAME_EXIT_HOURS
    ledger.adjust(too_early, "stays", "charted alive in the ICU after the stamp of death or discharge: it is moved")
    return stays.hospital_exit.mask(too_early, last_sign.where(stays.fate == "death", stays.icu_exit))


def censor(cohort: pd.DataFrame, at: pd.Series, reason: str, ledger: Ledger) -> pd.DataFrame:
    """End the records that are still charted at the times `at` (indexed by subject)."""
    lost = cohort.subject.map(at).astype(float)
    cut = lost < cohort.charted_until
    cohort = cohort.assign(
        end=cohort.end.mask(cut, lost), charted_until=cohort.charted_until.mask(cut, lost), fate=cohort.fate.mask(cut)
    )
    followed = cohort.end > cohort.start
    cohort = _keep(cohort, followed, f"{reason}, from the start", ledger)
    ledger.adjust(cut[followed], "stays", f"{reason}: censored there")
    return cohort.reset_index(drop=True)
