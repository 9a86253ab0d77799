"""A fit of either family in plain form: its model and records, how it was fitted, its mode and its draws."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppl_cf.fitting.fit import Estimate, Fit
from ppl_cf.fitting.idata import draw_groups, labelled
from ppl_cf.fitting.options import FitOptions
from ppl_cf.fitting.sampling import Draws
from ppl_cf.gp.problem import GPProblem
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.storage.gp import read_gp, write_gp
from ppl_cf.storage.hawkes import read_hawkes, write_hawkes
from ppl_cf.storage.plain import Arrays, Groups, Section, from_keywords, keywords_of, require_understood, whole


class SavedFit(NamedTuple):
    problem: HawkesProblem | GPProblem
    options: FitOptions
    estimate: Estimate
    draws: Draws
    state_choice: pd.DataFrame | None  # the comparison behind states="auto"


def write_fit(fit: SavedFit) -> tuple[Section, Groups]:
    problem, options, estimate, draws, state_choice = fit
    if isinstance(problem, HawkesProblem):
        family, (model, groups) = "hawkes", write_hawkes(problem)
    else:
        family, (model, groups) = "gp", write_gp(problem)
    manifest = {
        "model": family,
        **model,
        "fitting": keywords_of(options),
        "search": {"stop": estimate.stop, "trace": estimate.trace, "starts": estimate.starts},
        "limits": draws.limits,
        "unsupported": draws.unsupported,
        "state_choice": None if state_choice is None else state_choice.reset_index().to_dict("list"),
    }
    dims = {name: list(site.dims) for name, site in problem.sites.items()}
    groups["mode"] = labelled(estimate.values, dims, problem.coords, ())
    return manifest, draw_groups(Fit(problem, options, estimate, draws)) | groups


def read_fit(manifest: Section, arrays: Mapping[str, Arrays]) -> SavedFit:
    require_understood([manifest["model"]], ("hawkes", "gp"), "model")
    problem = read_hawkes(manifest, arrays) if manifest["model"] == "hawkes" else read_gp(manifest, arrays)
    search = manifest["search"]
    estimate = whole(
        Estimate,
        values=dict(arrays["mode"]),
        stop=search["stop"],
        trace=np.array(search["trace"], float),
        starts=np.array(search["starts"], float),
    )
    table = manifest["state_choice"]
    return SavedFit(
        problem,
        from_keywords(FitOptions, manifest["fitting"]),
        estimate,
        _read_draws(manifest, arrays, problem.data.n_subjects),
        None if table is None else pd.DataFrame(table).set_index("states"),
    )


def _read_draws(manifest: Section, arrays: Mapping[str, Arrays], subjects: int) -> Draws:
    """The groups are those of `draw_groups`."""
    posterior, limits, fitting = dict(arrays["posterior"]), manifest["limits"], manifest["fitting"]
    is_given = fitting["method"] == "given"
    return whole(
        Draws,
        posterior=posterior,
        used=dict(arrays["robust_posterior"]) if fitting["robust"] else posterior,
        stats={} if is_given else dict(arrays["sample_stats"]),
        by_subject=np.full((1, 1, subjects), np.nan) if is_given else arrays["log_likelihood"]["records"],
        limits=None if limits is None else {label: np.array(ends, float) for label, ends in limits.items()},
        unsupported=manifest["unsupported"],
    )
