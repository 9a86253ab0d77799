"""From resolved settings to a model's structure: what acts on what, and which half-lives are learned."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError, require_known
from ppl_cf.hawkes.amount_scales import find_varied
from ppl_cf.hawkes.settings import DEFAULT_STATES, HawkesSettings
from ppl_cf.hawkes.structure import Pairs, Structure
from ppl_cf.hawkes.terms import TIME_TERMS
from ppl_cf.hawkes.terms.term import names_of_pairs, source_names

LEAST_GROUPS = 20  # fewer are centres and not people, so each subject has a frailty of its own


def choose_structure(
    settings: HawkesSettings, data: EventData, modelled: np.ndarray
) -> tuple[Structure, np.ndarray, np.ndarray]:
    """The structure, and the fixed rates of decay and of fading (1 where learned or unused)."""
    states, treatment = int(settings.states or DEFAULT_STATES), data.is_any(data.treatments)
    links = _links(settings, data)
    links[data.is_any(data.terminal)] = links[:, ~modelled] = "nothing"
    excite, modulate = (
        tuple((one, other) for one, other in np.argwhere(links == link).tolist()) for link in ("excite", "modulate")
    )
    modulate = tuple(sorted({*modulate, *_named(settings.inhibition, excite, data, "inhibition")}))
    move = settings.effects == "signed" if settings.treatments_move_state is None else settings.treatments_move_state
    chain = settings.switching == "time" and states > 1
    # How soon an episode stops depends on how long it has run.
    lengths = [pair for pair in _positions(data.episodes, data) if pair in modulate]
    with_amounts = find_varied(data) if settings.amounts else []
    for name in settings.onset or ():
        require_known(name, data.treatments, "treatment in `onset`")
    structure = bare_structure(
        settings,
        data,
        states=states,
        modelled=tuple(np.flatnonzero(modelled).tolist()),
        excite=excite,
        modulate=modulate,
        movers=tuple(np.flatnonzero(treatment & move & chain).tolist()),
        apart=tuple(sorted({*lengths, *_named(settings.own_half_life, excite + modulate, data, "own_half_life")})),
        with_amounts=tuple(map(data.types.index, with_amounts)),
    )
    decay, fade = _fixed_rates(settings, data, structure)
    learned_fade = tuple(source for source in sorted(structure.exposures) if np.isnan(fade[source]))
    shaped = [source for source in structure.resetting if settings.saturation and treatment[structure.sources[source]]]
    structure = replace(
        structure,
        learned_decay=tuple(source for source in structure.exciters if np.isnan(decay[source])),
        learned_fade=learned_fade,
        saturating=tuple(source for source in learned_fade if source in shaped),
        frailty=_frail_types(data, structure.modelled) if settings.frailty else (),
        shares_frailty=bool(settings.frailty and LEAST_GROUPS <= len(np.unique(data.group)) < data.n_subjects),
    )
    decay, fade = np.nan_to_num([decay, fade], nan=1.0)
    return with_variables(structure, settings, data, fade), decay, fade


def bare_structure(
    settings: HawkesSettings,
    data: EventData,
    *,
    states: int,
    modelled: tuple[int, ...],
    excite: Pairs,
    modulate: Pairs,
    movers: tuple[int, ...],
    apart: Pairs,
    with_amounts: tuple[int, ...],
) -> Structure:
    """With all that follows from these choices, and as yet no half-life learned."""
    treatment, outcome = data.is_any(data.treatments), data.is_any(data.outcomes + data.terminal)
    effects = tuple((source, target) for source, target in modulate if treatment[source] and outcome[target])
    return Structure(
        types=len(data.types),
        states=states,
        switching=settings.switching,
        modelled=modelled,
        excite=excite,
        modulate=modulate,
        movers=movers,
        learned_decay=(),
        learned_fade=(),
        spells=_positions(data.spells, data),
        covariates=len(data.covariate_names),
        timed=tuple(name for name in TIME_TERMS if getattr(settings, name)),
        once=tuple(sorted(map(data.types.index, settings.once or ()))),
        coarse=bool(settings.tick),
        modified=effects if settings.modifiers and data.covariate_names else (),
        changes=_positions(data.changes, data),
        apart=apart,
        with_amounts=with_amounts,
        cumulative=tuple(sorted({*with_amounts, *map(data.types.index, settings.onset or ())})),
        curved=tuple(pair for pair in effects if pair[0] in with_amounts),
    )


def _positions(pairs: Mapping[str, str], data: EventData) -> Pairs:
    return tuple((data.types.index(first), data.types.index(second)) for first, second in pairs.items())


def _named(names: Sequence[str] | None, pairs: Pairs, data: EventData, setting: str) -> list[tuple[int, int]]:
    known = dict(zip(names_of_pairs(pairs, data), pairs, strict=True))
    for name in names or ():
        require_known(name, known, f"pair in `{setting}`")
    return [known[name] for name in names or ()]


def _frail_types(data: EventData, modelled: tuple[int, ...]) -> tuple[int, ...]:
    counts, is_dose = data.counts().sum(0), data.is_any([*data.doses, *data.episodes.values()])
    if not modelled:
        raise InputError("A frailty scales the rates of events, and these records have none.")
    first = min(modelled, key=lambda kind: (is_dose[kind], -counts[kind]))
    return first, *(kind for kind in modelled if kind != first)


def _fixed_rates(settings: HawkesSettings, data: EventData, structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """[source] NaN where a rate is not fixed. A pair that is apart follows its source's type, unless it is named."""
    names, kinds, exposures = source_names(structure, data), np.array(structure.sources), structure.exposures
    decay, fade = np.full((2, len(names)), np.nan)
    # What is given only at the start, as in a trial, lasts. An infusion that lasted could never build up.
    fade[(data.is_any(data.treatments) & ~np.isin(range(structure.types), structure.modelled))[kinds]] = 0.0
    infused = [source for source in structure.accumulating if structure.is_held(source)]
    fade[infused] = np.nan

    def named(name: str, setting: str) -> list[int]:
        require_known(name, names, f"event type in `{setting}`")
        return [source for source, kind in enumerate(kinds) if name in (names[source], names[kind])]

    if isinstance(settings.half_life, Mapping):
        for name, value in sorted(settings.half_life.items(), key=lambda item: item[0] not in data.types):
            sources = named(name, "half_life")
            if value == math.inf and not set(sources) & set(exposures):
                raise InputError(f"Only an exposure can last for ever, and {name!r} has none in this model.")
            for source in sources:
                (fade if source in exposures else decay)[source] = math.log(2) / value
    elif settings.half_life is not None:
        fade[:] = math.log(2) / settings.half_life
        decay[:] = math.log(2) / settings.half_life or np.nan
    for name, value in settings.excitation_half_life.items():
        decay[named(name, "excitation_half_life")] = math.log(2) / value
    if (fade[infused] == 0).any():
        raise InputError("An infusion whose rate counts needs a finite `half_life`. Give one, or set amounts=False.")
    return np.where(decay == 0, np.nan, decay), fade


def with_variables(structure: Structure, settings: HawkesSettings, data: EventData, fade: np.ndarray) -> Structure:
    """Every treatment may move every variable. One whose exposure never fades, such as a trial's arm, is sustained."""
    if not data.variables:
        return structure
    for name in settings.at_visits or ():
        require_known(name, data.doses, "treatment in `at_visits`")
    modelled = np.isin(np.arange(structure.types), structure.modelled)
    lasts = data.is_any([*data.infusions, *(settings.once or ())]) | (fade[: structure.types] == 0)
    responds, is_dosing = data.is_any(data.treatments), data.is_any(data.doses) & modelled

    def positions(mask: np.ndarray) -> tuple[int, ...]:
        return tuple(np.flatnonzero(mask).tolist())

    return replace(
        structure,
        variables=len(data.variables),
        process=bool(settings.process),
        values_by_state=bool(settings.values_by_state) and structure.states > 1,
        responses=positions(responds),
        sustained=positions(responds & lasts),
        dosing=positions(is_dosing),
        choices=positions(is_dosing & data.is_any(list(settings.at_visits or ()))),
    )


def _onset_types(data: EventData) -> list[int]:
    """The outcomes whose events mostly open a gap of their own, as the onsets of episodes do."""
    gaps, found = data.gaps, []
    for kind in np.unique(gaps.kind[gaps.kind < len(data.outcomes)]).tolist():
        onsets = (data.subject + 1j * data.time)[(data.kind == kind) & data.scored]
        if np.isin(onsets, (gaps.subject + 1j * gaps.start)[gaps.kind == kind]).sum() > len(onsets) / 2:
            found.append(kind)
    return found


def _links(settings: HawkesSettings, data: EventData) -> np.ndarray:
    """How each source acts on each target, [source, target]."""
    types = data.types
    links = np.full((len(types), len(types)), "excite" if settings.excitation else "nothing", dtype=object)
    outcome, once = data.is_any(data.outcomes + data.terminal), data.is_any(list(settings.once or ()))
    if settings.effects == "signed":
        links[np.ix_(data.is_any(data.treatments), outcome)] = "modulate"
    if settings.excitation and settings.effects == "signed":
        # A replay cannot make the pause that follows each real onset, so stacking excitation would run away.
        onsets = _onset_types(data)
        links[onsets, onsets] = "modulate"
        # An episode, or a milestone such as a relapse or a recovery, can raise later risks or lower them.
        links[(once & outcome) | data.is_any(list(data.episodes))] = "modulate"
    links[once, once] = "nothing"
    links[data.is_any([*data.spells.values(), *data.changes.values()])] = "nothing"  # they act through their start
    for change in map(types.index, data.changes.values() if settings.excitation else ()):
        links[change, change] = "excite"  # a rate is titrated in bursts
    for (source, target), link in settings.pairs.items():
        for name in (source, target):
            require_known(name, ("*", *types), "event type in `pairs`")
        sources, targets = (np.ones(len(types), bool) if n == "*" else data.is_any([n]) for n in (source, target))
        links[np.ix_(sources, targets)] = link or "nothing"
    return links
