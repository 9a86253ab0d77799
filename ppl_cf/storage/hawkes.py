"""A Hawkes model, as resolved for its records, in plain form. Event types go by name, and terms are looped over."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import xarray as xr

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.amount_scales import AmountScales
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.settings import CHOSEN_TERMS, OPTIONAL_TERMS, HawkesSettings
from ppl_cf.hawkes.structure import Pairs, Structure
from ppl_cf.hawkes.terms import PARAMETERS, TIME_TERMS
from ppl_cf.hawkes.terms.term import names_of, source_names
from ppl_cf.hawkes.values.scales import NO_SCALES, Scales
from ppl_cf.hawkes.values.visits import Donors
from ppl_cf.hawkes.wiring import bare_structure, with_variables
from ppl_cf.storage.plain import Arrays, Groups, Section, from_keywords, keywords_of, require_understood, whole
from ppl_cf.storage.priors import read_choice, read_parameters, write_choice, write_parameters
from ppl_cf.storage.records import read_events, write_events

# Each field of `Scales`: its variable in the group "value_scales", and that variable's axes.
SCALES = {
    "logged": ("log_scale", ("variable",)),
    "offset": ("log_offset", ("variable",)),
    "centre": ("mean", ("variable",)),
    "spread": ("sd", ("variable",)),
    "rounding": ("rounding_variance", ("variable",)),
    "low_knot": ("low_knot", ("variable",)),
    "high_knot": ("high_knot", ("variable",)),
    "lowest": ("lowest_level", ("variable",)),
    "highest": ("highest_level", ("variable",)),
    "response_decay": ("response_decay_rate", ("response_half_life",)),
    "gap": ("visit_gap", ()),
}
AMOUNTS = ("typical", "least", "most", "rounding")


def write_hawkes(problem: HawkesProblem) -> tuple[Section, Groups]:
    settings, data, structure = problem.settings, problem.data, problem.structure
    configuration = keywords_of(settings) | {
        "priors": write_choice(settings.priors),
        "pairs": [(source, target, link) for (source, target), link in settings.pairs.items()],
    }
    choices = {
        "step": problem.step,
        "quadrature": {"cuts": problem.cuts, "pieces": problem.pieces},
        "modelled": names_of(structure.modelled, data),
        "excite": [names_of(pair, data) for pair in structure.excite],
        "modulate": [names_of(pair, data) for pair in structure.modulate],
        "move_state": names_of(structure.movers, data),
        "own_half_life": [names_of(pair, data) for pair in structure.apart],
        "learned_half_life": source_names(structure, data, structure.learned_decay),
        "learned_exposure_half_life": source_names(structure, data, structure.learned_fade),
        "excitation_decay_rate": dict(zip(source_names(structure, data), problem.decay, strict=True)),
        "exposure_decay_rate": dict(zip(source_names(structure, data), problem.fade, strict=True)),
        "amounts": {
            data.types[kind]: {field: getattr(problem.amount_scales, field)[kind] for field in AMOUNTS}
            for kind in structure.with_amounts
        },
        "shares_frailty": structure.shares_frailty,
        "covariate_mean": dict(zip(data.covariate_names, problem.covariate_centre, strict=True)),
        "covariate_sd": dict(zip(data.covariate_names, problem.covariate_spread, strict=True)),
        "time_terms": [term.name for term in problem.timed],
        "axes": problem.coords,
        **write_parameters(problem.sites, problem.priors),
    }
    description, columns = write_events(data)
    groups = {"data": columns}
    for term in problem.timed:
        basis = (("step", f"{term.name}_basis"), term.basis)
        groups[f"term_{term.name}"] = xr.Dataset({"edges": ("edge", term.edges), "basis": basis})
    if data.variables:
        scales = {name: (axes, getattr(problem.value_scales, field)) for field, (name, axes) in SCALES.items()}
        groups["value_scales"] = xr.Dataset(scales, {"variable": list(data.variables)})
    return {"configuration": configuration, "choices": choices, "data": description}, groups


def read_hawkes(manifest: Section, arrays: Mapping[str, Arrays]) -> HawkesProblem:
    choices, data = manifest["choices"], read_events(manifest["data"], arrays["data"])
    settings = _read_settings(manifest["configuration"])
    require_understood(choices["time_terms"], TIME_TERMS, "term")
    require_understood(choices["parameters"], PARAMETERS, "parameter")
    sites, priors = read_parameters(choices)

    def in_order(entry: str, names: Iterable[str]) -> np.ndarray:
        return np.array([choices[entry][name] for name in names], float)

    structure = _read_structure(choices, settings, data)
    fade = in_order("exposure_decay_rate", source_names(structure, data))
    drugs = [choices.get("amounts", {}).get(data.types[kind], {}) for kind in structure.drugs]
    timed = tuple(
        whole(TIME_TERMS[name], edges=arrays[f"term_{name}"]["edges"], basis=arrays[f"term_{name}"]["basis"])
        for name in choices["time_terms"]
    )
    return whole(
        HawkesProblem,
        settings=settings,
        data=data,
        structure=with_variables(structure, settings, data, fade),
        sites=sites,
        priors=priors,
        coords=choices["axes"],
        step=choices["step"],
        decay=in_order("excitation_decay_rate", source_names(structure, data)),
        fade=fade,
        covariate_centre=in_order("covariate_mean", data.covariate_names),
        covariate_spread=in_order("covariate_sd", data.covariate_names),
        amount_scales=whole(
            AmountScales, **{field: np.array([one.get(field, np.nan) for one in drugs]) for field in AMOUNTS}
        ),
        cuts=choices["quadrature"]["cuts"],
        pieces=choices["quadrature"]["pieces"],
        spare_subjects=True,
        timed=timed,
        value_scales=_read_scales(arrays["value_scales"]) if data.variables else NO_SCALES,
        donors=Donors.of(data) if data.variables else None,
    )


def _read_scales(stored: Arrays) -> Scales:
    scales = whole(Scales, **{field: stored[name] for field, (name, _) in SCALES.items()})
    return scales._replace(gap=float(scales.gap))


def _read_settings(configuration: Section) -> HawkesSettings:
    # A term that is newer than the file is off. Left open, a check that binds the model afresh would turn it on.
    keywords = dict.fromkeys((*TIME_TERMS, *OPTIONAL_TERMS), False) | CHOSEN_TERMS | configuration
    keywords["priors"] = read_choice(configuration["priors"])
    keywords["pairs"] = {(source, target): link for source, target, link in configuration["pairs"]}
    return from_keywords(HawkesSettings, keywords)


def _read_structure(choices: Section, settings: HawkesSettings, data: EventData) -> Structure:
    def positions(names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(data.types.index, names))

    def pairs(named: Iterable[tuple[str, str]]) -> Pairs:
        return tuple((data.types.index(source), data.types.index(target)) for source, target in named)

    axes = choices["axes"]
    structure = bare_structure(
        settings,
        data,
        states=len(axes["state"]),
        modelled=positions(choices["modelled"]),
        excite=pairs(choices["excite"]),
        modulate=pairs(choices["modulate"]),
        movers=positions(choices["move_state"]),
        apart=pairs(choices.get("own_half_life", ())),
        with_amounts=positions(choices.get("amounts", ())),
    )
    sources = source_names(structure, data)
    return replace(
        structure,
        learned_decay=tuple(map(sources.index, choices["learned_half_life"])),
        learned_fade=tuple(map(sources.index, choices["learned_exposure_half_life"])),
        saturating=tuple(map(sources.index, axes.get("saturating", ()))),
        frailty=positions([*axes.get("frail", ()), *axes.get("also_frail", ())]),
        shares_frailty=choices.get("shares_frailty", False),
    )
