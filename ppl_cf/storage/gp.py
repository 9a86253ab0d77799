"""A counterfactual Gaussian process, as resolved for its traces, in plain form."""

from collections.abc import Mapping

from ppl_cf.gp.problem import GPProblem
from ppl_cf.gp.settings import POLYNOMIAL, Actions, Box, GPSettings, ShortLong, Splines
from ppl_cf.gp.structure import AXES, Scales, Structure, responses_of
from ppl_cf.storage.plain import (
    Arrays,
    Groups,
    Section,
    from_keywords,
    from_kind_and_keywords,
    keywords_of,
    kind_and_keywords,
    whole,
)
from ppl_cf.storage.priors import read_choice, read_parameters, write_choice, write_parameters
from ppl_cf.storage.records import read_traces, write_traces

RESPONSES: dict[str, type[Box | ShortLong]] = {"box": Box, "short_long": ShortLong}


def write_gp(problem: GPProblem) -> tuple[Section, Groups]:
    scales, treatments = problem.scales, problem.data.treatments
    members = {
        axis: [
            {"treatment": treatments[kind] if kind >= 0 else None, "by_class": by_class}
            for kind, by_class in getattr(problem.structure, axis)
        ]
        for axis in AXES
    }
    choices = {
        "members": members,
        "scales": {
            "value_mean": scales.level,
            "value_sd": scales.spread,
            "change_sd": scales.change,
            "trace_length": scales.length,
            "first_time": scales.start,
            "last_time": scales.end,
        },
        "axes": problem.coords,
        **write_parameters(problem.sites, problem.stated_priors),
    }
    description, columns = write_traces(problem.data)
    configuration = _write_settings(problem.settings, treatments)
    return {"configuration": configuration, "choices": choices, "data": description}, {"data": columns}


def _write_settings(settings: GPSettings, treatments: tuple[str, ...]) -> Section:
    """With today's defaults written out, such as the knots, which the coefficients need for ever."""
    responses = zip(treatments, responses_of(settings, treatments), strict=True)
    return keywords_of(settings) | {
        "response": {name: kind_and_keywords(one, RESPONSES) if one else None for name, one in responses},
        "mean": keywords_of(settings.splines) if settings.splines else settings.mean,
        "covariance": settings.covariances,
        "covariance_by_class": settings.separate_covariances,
        "actions": keywords_of(settings.actions) if settings.actions else None,
        "priors": write_choice(settings.priors),
    }


def read_gp(manifest: Section, arrays: Mapping[str, Arrays]) -> GPProblem:
    choices, data = manifest["choices"], read_traces(manifest["data"], arrays["data"])
    settings, scales = _read_settings(manifest["configuration"]), choices["scales"]
    sites, priors = read_parameters(choices)
    return whole(
        GPProblem,
        settings=settings,
        data=data,
        structure=_read_structure(choices["members"], settings, data.treatments),
        scales=whole(
            Scales,
            level=scales["value_mean"],
            spread=scales["value_sd"],
            change=scales["change_sd"],
            length=scales["trace_length"],
            start=scales["first_time"],
            end=scales["last_time"],
        ),
        sites=sites,
        stated_priors=priors,
        coords=choices["axes"],
    )


def _read_settings(configuration: Section) -> GPSettings:
    mean, actions, responses = configuration["mean"], configuration["actions"], configuration["response"]
    built = {
        "response": {name: from_kind_and_keywords(one, RESPONSES) if one else None for name, one in responses.items()},
        "mean": from_keywords(Splines, mean) if isinstance(mean, dict) else mean,
        "actions": from_keywords(Actions, actions) if actions else None,
        "priors": read_choice(configuration["priors"]),
    }
    return from_keywords(GPSettings, configuration | built)


def _read_structure(members: Section, settings: GPSettings, treatments: tuple[str, ...]) -> Structure:
    position = {name: kind for kind, name in enumerate(treatments)} | {None: -1}
    return whole(
        Structure,
        classes=settings.classes,
        splines=settings.splines.count if settings.splines else 0,
        matern="matern" in settings.covariances,
        integrated_ou="integrated_ou" in settings.covariances,
        powers=tuple(power for power, name in enumerate(POLYNOMIAL) if name in settings.covariances),
        **{axis: tuple((position[one["treatment"]], one["by_class"]) for one in members[axis]) for axis in AXES},
    )
