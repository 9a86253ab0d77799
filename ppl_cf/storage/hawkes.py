"""A Hawkes model, as resolved for its records, in plain form. Event types go by name, and terms are looped over."""

from collections.abc import Iterable, Mapping

import numpy as np
import xarray as xr

from ppl_cf.data.records import EventData
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.settings import HawkesSettings
from ppl_cf.hawkes.structure import Pairs, Structure
from ppl_cf.hawkes.terms import PARAMETERS, TIME_TERMS
from ppl_cf.hawkes.terms.term import names_of
from ppl_cf.storage.plain import Arrays, Groups, Section, from_keywords, keywords_of, require_understood, whole
from ppl_cf.storage.priors import read_choice, read_parameters, write_choice, write_parameters
from ppl_cf.storage.records import read_events, write_events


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
        "learned_half_life": names_of(structure.learned_decay, data),
        "learned_exposure_half_life": names_of(structure.learned_fade, data),
        "excitation_decay_rate": dict(zip(data.types, problem.decay, strict=True)),
        "exposure_decay_rate": dict(zip(data.types, problem.fade, strict=True)),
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
    return {"configuration": configuration, "choices": choices, "data": description}, groups


def read_hawkes(manifest: Section, arrays: Mapping[str, Arrays]) -> HawkesProblem:
    choices, data = manifest["choices"], read_events(manifest["data"], arrays["data"])
    settings = _read_settings(manifest["configuration"])
    require_understood(choices["time_terms"], TIME_TERMS, "term")
    require_understood(choices["parameters"], PARAMETERS, "parameter")
    sites, priors = read_parameters(choices)

    def in_order(entry: str, names: Iterable[str]) -> np.ndarray:
        return np.array([choices[entry][name] for name in names], float)

    timed = tuple(
        whole(TIME_TERMS[name], edges=arrays[f"term_{name}"]["edges"], basis=arrays[f"term_{name}"]["basis"])
        for name in choices["time_terms"]
    )
    return whole(
        HawkesProblem,
        settings=settings,
        data=data,
        structure=_read_structure(choices, settings, data),
        sites=sites,
        priors=priors,
        coords=choices["axes"],
        step=choices["step"],
        decay=in_order("excitation_decay_rate", data.types),
        fade=in_order("exposure_decay_rate", data.types),
        covariate_centre=in_order("covariate_mean", data.covariate_names),
        covariate_spread=in_order("covariate_sd", data.covariate_names),
        cuts=choices["quadrature"]["cuts"],
        pieces=choices["quadrature"]["pieces"],
        spare_subjects=True,
        timed=timed,
    )


def _read_settings(configuration: Section) -> HawkesSettings:
    # A term that is newer than the file is off. Left open, a check that binds the model afresh would turn it on.
    keywords = dict.fromkeys(TIME_TERMS, False) | configuration
    keywords["priors"] = read_choice(configuration["priors"])
    keywords["pairs"] = {(source, target): link for source, target, link in configuration["pairs"]}
    return from_keywords(HawkesSettings, keywords)


def _read_structure(choices: Section, settings: HawkesSettings, data: EventData) -> Structure:
    def positions(names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(data.types.index, names))

    def pairs(named: Iterable[tuple[str, str]]) -> Pairs:
        return tuple((data.types.index(source), data.types.index(target)) for source, target in named)

    return whole(
        Structure,
        types=len(data.types),
        states=settings.states,
        switching=settings.switching,
        modelled=positions(choices["modelled"]),
        excite=pairs(choices["excite"]),
        modulate=pairs(choices["modulate"]),
        movers=positions(choices["move_state"]),
        learned_decay=positions(choices["learned_half_life"]),
        learned_fade=positions(choices["learned_exposure_half_life"]),
        infusions=pairs(data.infusions.items()),
        covariates=len(data.covariate_names),
        timed=tuple(choices["time_terms"]),
        once=tuple(sorted(positions(settings.once or ()))),
        coarse=bool(settings.tick),
    )
