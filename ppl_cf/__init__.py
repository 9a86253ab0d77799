"""Counterfactuals and treatment rules from records of treatments and outcomes over time."""

import importlib
from typing import Any

# Loaded on first use, so that the command line starts without JAX or pandas.
_HOMES = {
    "api.gp": ("CounterfactualGP",),
    "api.hawkes": ("Hawkes",),
    "compute": ("precision",),
    "counterfactual.interventions": ("AsObserved", "Schedule", "Shift", "Swap", "Withhold"),
    "counterfactual.rules": ("Rule",),
    "counterfactual.traces_plan": ("Threshold",),
    "data.episodes": ("episodes",),
    "data.events": ("read_events",),
    "data.traces": ("read_traces",),
    "diagnostics.comparison": ("compare",),
    "diagnostics.sensitivity_placebo": ("placebo",),
    "diagnostics.sensitivity_priors": ("prior_sensitivity",),
    "diagnostics.sensitivity_tipping": ("tipping_point",),
    "errors": ("DataWarning", "FitWarning", "InputError", "RunawayError"),
    "gp.settings": ("Actions", "Box", "ShortLong", "Splines"),
    "gp.simulate": ("simulate_traces",),
    "policy.rewards": ("Custom", "EventCount", "GoodShare", "SquaredLoss", "SurvivalTime"),
    "study.run": ("run_study",),
    "study.sweep": ("sweep",),
    "study.ward": ("simulate_ward", "true_ward"),
    "api.stored": ("load",),
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("ppl-cf")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'ppl_cf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ppl_cf.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
