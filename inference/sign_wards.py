"""Default answers where a noisy sign drives dosing and outcomes."""

from typing import Any

from inference.known_truth import show, withheld
from inference.running import repeat
from tests.support.signs import WARDS

FIRST_SEED = 100  # earlier ones were looked at while the defaults were chosen


def study(seed: int) -> list[dict[str, Any]]:
    wards = enumerate(WARDS.items())
    return [
        {"drug acts": name} | withheld(ward.study(FIRST_SEED + len(WARDS) * seed + index))
        for index, (name, ward) in wards
    ]


if __name__ == "__main__":
    show(repeat(study, "sign_wards", 20), ["drug acts"])
