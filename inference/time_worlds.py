"""Default answers where risks fall with time, follow the clock, or are recorded by the day."""

from typing import Any

from inference.known_truth import show, withheld
from inference.running import repeat
from tests.support.timed import daily_rhythm, dates_only, falling_hazard


def study(seed: int) -> list[dict[str, Any]]:
    rows = []
    for world in (falling_hazard, daily_rhythm, dates_only):
        for drug, works in (("inert", False), ("real", True)):
            rows.append({"world": world.__name__, "drug": drug} | withheld(world(works, 2 * seed + works)))
    return rows


if __name__ == "__main__":
    show(repeat(study, "time_worlds", 20), ["world", "drug"])
