"""Time the public calls on inputs of several shapes, each in a process of its own, to see how the cost grows.

python benchmarks/growth.py [--as-released] [CASE ...]

--as-released turns off the terms that release 0.1.0 lacks, for times that can be set beside its own.
"""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# subjects, outcome types, states, and the first subject's length in units of the others'
CASES = {
    "small": (100, 2, 2, 1),
    "ten times": (1000, 2, 2, 1),
    "30 types": (30, 28, 2, 1),
    "5 states": (50, 2, 5, 1),
    "one long": (50, 2, 2, 1000),
}
WARM = ("small", "ten times")  # run twice, so that compiling cannot flatter their ratio
HOURS = 24.0
LATER_TERMS_OFF: dict[str, Any] = {
    **dict.fromkeys(("trend", "daily", "saturation", "modifiers", "frailty"), False),
    **dict.fromkeys(("once", "onset", "inhibition", "own_half_life"), ()),
    "tick": 0,
}


def measure(subjects: int, outcomes: int, states: int, stretch: int, *, as_released: bool) -> dict[str, float]:
    import ppl_cf as cf

    warnings.simplefilter("ignore")
    roles = {"outcomes": [f"sign{index}" for index in range(outcomes)], "treatments": ["this", "that"]}
    baseline = np.random.default_rng(1).lognormal(-1.0, 1.0, (states, outcomes + 2)) * 4 / (outcomes + 2)
    parameters = {"baseline": baseline, "log_rate_ratio": -0.5, "exposure_half_life": 2.0, "switch_rate": 0.05}
    world = cf.Hawkes(states=states).given(parameters, **roles)
    rest = world.simulate(subjects, HOURS, seed=1).query("subject > 0")
    table = pd.concat([world.simulate(1, HOURS * stretch), rest])
    windows = pd.DataFrame({"subject": range(subjects), "end": [HOURS * stretch] + [HOURS] * (subjects - 1)})
    seconds: dict[str, float] = {"events": len(table)}

    def timed(name: str, work: Callable[[], Any]) -> Any:
        began = time.perf_counter()
        result = work()
        seconds[name] = time.perf_counter() - began
        print(f"  {name} {seconds[name]:.3g}", file=sys.stderr, flush=True)
        return result

    data = timed("read", lambda: cf.read_events(table, subjects=windows, **roles))
    model = cf.Hawkes(states=states, **(LATER_TERMS_OFF if as_released else {}))
    fit = timed("fit", lambda: model.fit(data))
    timed("draws", fit.summary)
    timed("states", fit.states)
    timed("simulate", lambda: fit.simulate(subjects, HOURS))
    whatif = timed("what-if", lambda: fit.counterfactual(cf.Withhold("this")))
    timed("verdict", lambda: whatif.verdict)
    effects = timed("effects", fit.effects)
    timed("check", fit.check)
    rule, reward = cf.Rule("sign0", ["this", "that"], (0, 2)), cf.EventCount({"sign0": -1})
    policy = timed("optimize", lambda: fit.optimize(rule, reward))
    history = table[table["subject"] == 1]
    for _ in range(2):
        timed("recommend", lambda: policy.recommend(history, at=12.0))
    with tempfile.TemporaryDirectory() as folder:
        timed("report", lambda: fit.report(Path(folder) / "report.html", whatifs=[whatif], effects=effects))
        timed("save", lambda: fit.save(Path(folder) / "fit.nc"))
        timed("load", lambda: cf.load(Path(folder) / "fit.nc"))
    return seconds | {"peak GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


if __name__ == "__main__":
    flags = [word for word in sys.argv[1:] if word == "--as-released"]
    cases = [word for word in sys.argv[1:] if word not in flags] or list(CASES)
    if len(cases) == 1:
        for call in ("first", "second")[: 1 + (cases[0] in WARM)]:
            seconds = measure(*CASES[cases[0]], as_released=bool(flags))
            figures = ", ".join(f"{name} {value:.3g}" for name, value in seconds.items())
            print(f"{cases[0]}, {call} calls: {figures}", flush=True)
    else:
        for case in cases:
            subprocess.run([sys.executable, __file__, *flags, case], check=True)
