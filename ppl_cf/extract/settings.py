"""The thresholds of an extraction. Kept free of heavy imports, so that the command line can list them at once."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from ppl_cf.errors import InputError

DATABASES = {"eicu": "eICU", "mimic3": "MIMIC-III", "mimic4": "MIMIC-IV"}


def _setting(default: float, meaning: str, *, may_be_zero: bool = False) -> Any:
    return field(default=default, metadata={"help": meaning, "may_be_zero": may_be_zero})


@dataclass(frozen=True)
class Settings:
    """Each field's metadata holds its meaning under "help"."""

    horizon: float = _setting(168.0, "hours of follow-up, in the ICU and then on the ward")
    min_age: float = _setting(18.0, "youngest age at admission, in years", may_be_zero=True)
    diagnosed_within: float = _setting(
        24.0, "eICU: a stay joins when sepsis is first charted, up to this many hours after admission", may_be_zero=True
    )
    min_charting_share: float = _setting(
        0.1, "eICU: a hospital records infusions, or fluids, if this share of its stays has any", may_be_zero=True
    )
    low_pressure: float = _setting(65.0, "mean arterial pressure under this is low, in mmHg")
    pressure_valid_for: float = _setting(2.0, "hours after a pressure reading at which a recording gap begins")
    low_urine: float = _setting(0.5, "urine output under this is low, in mL/kg/h")
    urine_window: float = _setting(2.0, "urine is judged over a collection of at least this many hours")
    urine_valid_for: float = _setting(13.0, "longest urine collection that is judged, in hours; then a gap begins")
    clear_for: float = _setting(
        1.0, "a low reading within this many hours of the last continues its episode", may_be_zero=True
    )
    default_weight: float = _setting(80.0, "kg assumed for urine output where no plausible weight is charted")
    bolus_volume: float = _setting(250.0, "smallest fluid bolus, in mL")
    bolus_rate: float = _setting(250.0, "slowest fluid bolus, in mL/h; anything slower is maintenance")
    rate_valid_for: float = _setting(16.0, "most hours that a charted infusion rate holds, where charts are sparse")
    longest_silence: float = _setting(
        24.0, "a drug ran on between two of its rates up to this many hours apart, if no sheet between them omits it"
    )
    longest_pause: float = _setting(
        0.5, "an infusion that resumes within this many hours has not stopped", may_be_zero=True
    )
    min_subjects: int = _setting(10, "the study models a treatment only if this many subjects had it")
    max_types: int = _setting(7, "most event types in the study's model, infusion stops included")
    threads: int = _setting(2, "threads that read the tables")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            whole, may_be_zero = setting.type is int, setting.metadata["may_be_zero"]
            is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
            if not (is_number and math.isfinite(value) and (value > 0 or (may_be_zero and value == 0))):
                wanted = f"a {'whole ' * whole}number {'of 0 or more' if may_be_zero else 'above 0'}"
                raise InputError(f"{setting.name} must be {wanted}, not {value!r} ({setting.metadata['help']}).")
        if self.min_charting_share > 1:
            raise InputError(f"min_charting_share is a share from 0 to 1, not {self.min_charting_share!r}.")
        if self.urine_window > self.urine_valid_for:
            raise InputError("urine_window is longer than urine_valid_for, so no urine would be judged. Shorten it.")
