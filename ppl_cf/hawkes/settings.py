"""What a user chooses about a Hawkes model, and what those choices mean for one data set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError, require_count, require_known, require_number
from ppl_cf.hawkes.defaults import TimeScale
from ppl_cf.hawkes.once import find_once_only, require_once_only
from ppl_cf.hawkes.structure import Pairs, Structure
from ppl_cf.hawkes.terms import PARAMETERS, TIME_TERMS
from ppl_cf.hawkes.ticks import find_tick
from ppl_cf.hawkes.values.scales import find_skewed
from ppl_cf.hawkes.values.visits import find_given_at_visits
from ppl_cf.limits import require_within
from ppl_cf.priors import PriorChoice, check_prior_choice, describe_prior

PRIOR_DEFAULTS = {name: parameter.prior for name, parameter in PARAMETERS.items()}
BY_NAME = {
    "half_life": "{'drug': 6.0} (or one number for all)",
    "excitation_half_life": "{'crisis': 2.0}",
    "pairs": "{('drug', 'crisis'): 'modulate'}",
}
# Terms that are on wherever they can apply: each one's keyword, and its parameter.
OPTIONAL_TERMS = {"saturation": "saturation", "modifiers": "modifier"}
DEFAULT_STATES = 2  # at the most


@dataclass(frozen=True, repr=False)
class HawkesSettings:
    states: int | str | None = None
    switching: str = "time"
    effects: str = "signed"
    step: float | None = None
    priors: PriorChoice = None
    half_life: float | Mapping[str, float] | None = None
    excitation_half_life: Mapping[str, float] = field(default_factory=dict)
    excitation: bool = True
    pairs: Mapping[tuple[str, str], str | None] = field(default_factory=dict)
    treatments_move_state: bool | None = None
    trend: bool | None = None
    daily: bool | None = None
    tick: float | None = None
    once: Sequence[str] | None = None
    saturation: bool | None = None
    modifiers: bool | None = None
    log_scale: Sequence[str] | None = None
    at_visits: Sequence[str] | None = None
    process: bool = True
    values_by_state: bool | None = None

    def __post_init__(self) -> None:
        self._require_shapes()
        if self.states is not None and self.states != "auto":
            require_count(self.states, "states")
            require_within("states", int(self.states), "Records seldom tell more than a few states apart.")
        require_known(self.switching, ("time", "event", "subject"), "switching")
        require_known(self.effects, ("signed", "additive"), "effects")
        if self.step is not None:
            require_number(self.step, "`step`", above=0)
        if self.tick is not None and self.tick != 0:
            require_number(self.tick, "`tick`", above=0)
        for name in (*TIME_TERMS, *OPTIONAL_TERMS, "process", "values_by_state"):
            if not isinstance(getattr(self, name), bool | None):
                raise InputError(f"`{name}` is True or False, not {getattr(self, name)!r}.")
        for name, what in (("once", "event types"), ("log_scale", "variables"), ("at_visits", "treatments")):
            if isinstance(names := getattr(self, name), str) or not isinstance(names, Sequence | None):
                raise InputError(f"`{name}` is a list of {what}, or [] for none, not {names!r}.")
        check_prior_choice(self.priors, PRIOR_DEFAULTS)
        for value in self.half_life.values() if isinstance(self.half_life, Mapping) else [self.half_life]:
            if value is not None and value != math.inf:
                require_number(value, "A half-life", above=0)
        for value in self.excitation_half_life.values():
            require_number(value, "An excitation half-life", above=0)
        for pair, link in self.pairs.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise InputError(f"Each key of `pairs` is (source, target), not {pair!r}.")
            require_known(link or "nothing", ("excite", "modulate", "nothing"), "link")
        if self.treatments_move_state and self.switching != "time":
            raise InputError("Treatments can move the state only under switching='time'.")

    @property
    def adapts(self) -> bool:
        """Whether open choices are made from the records. The additive model and flat priors stay as published."""
        return self.effects == "signed" and not isinstance(self.priors, str)

    def _require_shapes(self) -> None:
        """Refuse the arrays and lists that other libraries take, before any is compared with a single value."""
        for name, example in BY_NAME.items():
            value = getattr(self, name)
            if not isinstance(value, Mapping) and (name != "half_life" or is_list_like(value)):
                raise InputError(f"`{name}` goes by name, as in {example}, and not by position.")
            if isinstance(value, Mapping) and any(map(is_list_like, value.values())):
                raise InputError(f"`{name}` has one value for each key, as in {example}.")
        for name in ("states", "switching", "effects", "excitation", "treatments_move_state"):
            if is_list_like(getattr(self, name)):
                raise InputError(f"`{name}` is one value, not {getattr(self, name)!r}.")

    def __repr__(self) -> str:
        chosen = [(item.name, getattr(self, item.name)) for item in fields(self) if item.name != "priors"]
        chosen = [pair for pair in chosen if pair != ("process", True)]
        head = ", ".join(f"{name}={value!r}" for name, value in chosen if value is not None and value != {})
        if isinstance(self.priors, str):
            return f"Hawkes({head}, priors='flat')"
        own = {name: describe_prior(prior) for name, prior in (self.priors or {}).items()}
        return "\n".join([f"Hawkes({head})", *(f"  {name} ~ {text}" for name, text in (PRIOR_DEFAULTS | own).items())])


def resolve(settings: HawkesSettings, data: EventData, *, adapt: bool = True) -> HawkesSettings:
    """The settings, with each choice that was left open made from the records; or, unless `adapt`, made as off."""
    adapt = adapt and settings.adapts
    tick, once = settings.tick, settings.once
    if tick is None:
        tick = find_tick(data) if adapt else 0.0
    if once is None:
        once = find_once_only(data) if adapt else ()
    require_once_only(once, data)
    scale = TimeScale.of(data, tick)
    step = scale.in_whole_ticks(float(settings.step or scale.step))
    terms: dict[str, Any] = {
        name: adapt and term.suits(data, step, scale)
        for name, term in TIME_TERMS.items()
        if getattr(settings, name) is None
    }
    terms |= {name: adapt for name in OPTIONAL_TERMS if getattr(settings, name) is None}
    states = DEFAULT_STATES if settings.states is None else settings.states
    if data.variables:
        log_scale = find_skewed(data) if settings.log_scale is None else settings.log_scale
        at_visits = find_given_at_visits(data) if settings.at_visits is None else settings.at_visits
        # Beside a filter that knows no state, a shift acts as momentum, whose misfit is charged to the doses.
        by_state = not settings.process if settings.values_by_state is None else settings.values_by_state
        settings = replace(settings, log_scale=tuple(log_scale), at_visits=tuple(at_visits), values_by_state=by_state)
    elif settings.log_scale or settings.at_visits:
        raise InputError("`log_scale` and `at_visits` need measured values. Read them with measurements=.")
    return replace(settings, states=states, step=step, tick=float(tick), once=tuple(once), **terms)


def choose_structure(
    settings: HawkesSettings, data: EventData, modelled: np.ndarray
) -> tuple[Structure, np.ndarray, np.ndarray]:
    """From resolved settings: the structure, and the fixed rates of decay and of fading (1 where learned or unused)."""
    types, states = data.types, int(settings.states or DEFAULT_STATES)
    treatment, terminal = data.is_any(data.treatments), data.is_any(data.terminal)
    links = _links(settings, data)
    links[terminal] = links[:, ~modelled] = "nothing"
    excite, modulate = (
        tuple((source, target) for source, target in np.argwhere(links == link).tolist())
        for link in ("excite", "modulate")
    )
    move = settings.effects == "signed" if settings.treatments_move_state is None else settings.treatments_move_state
    chain = settings.switching == "time" and states > 1
    movers = np.flatnonzero(treatment & move & chain).tolist()
    exciters = sorted({source for source, _ in excite})
    exposures = sorted({source for source, _ in modulate} | set(movers))

    decay, fade = np.full(len(types), np.nan), np.full(len(types), np.nan)
    fade[treatment & ~modelled] = 0.0  # given only at the start, as in a trial
    if isinstance(settings.half_life, Mapping):
        for name, value in settings.half_life.items():
            require_known(name, types, "event type in `half_life`")
            index = types.index(name)
            if value == math.inf and index not in exposures:
                raise InputError(f"Only an exposure can last for ever, and {name!r} has none in this model.")
            (fade if index in exposures else decay)[index] = math.log(2) / value
    elif settings.half_life is not None:
        fade[:] = math.log(2) / settings.half_life
        decay[:] = math.log(2) / settings.half_life or np.nan
    for name, value in settings.excitation_half_life.items():
        require_known(name, types, "event type in `excitation_half_life`")
        decay[types.index(name)] = math.log(2) / value

    learned_fade = tuple(source for source in exposures if np.isnan(fade[source]))
    structure = Structure(
        types=len(types),
        states=states,
        switching=settings.switching,
        modelled=tuple(np.flatnonzero(modelled).tolist()),
        excite=excite,
        modulate=modulate,
        movers=tuple(movers),
        learned_decay=tuple(source for source in exciters if np.isnan(decay[source])),
        learned_fade=learned_fade,
        infusions=tuple((types.index(start), types.index(stop)) for start, stop in data.infusions.items()),
        covariates=len(data.covariate_names),
        timed=tuple(name for name in TIME_TERMS if getattr(settings, name)),
        once=tuple(sorted(types.index(name) for name in settings.once or ())),
        coarse=bool(settings.tick),
        modified=modified_pairs(modulate, settings, data),
        saturating=tuple(source for source in learned_fade if settings.saturation and treatment[source]),
    )
    decay, fade = np.nan_to_num([decay, fade], nan=1.0)
    return with_variables(structure, settings, data, fade), decay, fade


def modified_pairs(modulate: Pairs, settings: HawkesSettings, data: EventData) -> Pairs:
    """The effects of treatments on outcomes, which may vary with the covariates."""
    if not (settings.modifiers and data.covariate_names):
        return ()
    treatment, outcome = data.is_any(data.treatments), data.is_any(data.outcomes + data.terminal)
    return tuple((source, target) for source, target in modulate if treatment[source] and outcome[target])


def with_variables(structure: Structure, settings: HawkesSettings, data: EventData, fade: np.ndarray) -> Structure:
    """Every treatment may move every variable. One whose exposure never fades, such as a trial's arm, is sustained."""
    if not data.variables:
        return structure
    doses = (*data.treatments, *data.infusions.values())
    for name in settings.at_visits or ():
        require_known(name, doses, "treatment in `at_visits`")
    modelled = np.isin(np.arange(structure.types), structure.modelled)
    lasts = data.is_any([*data.infusions, *(settings.once or ())]) | (fade == 0)
    responds, is_dosing = data.is_any(data.treatments), data.is_any(doses) & modelled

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


def _episode_types(data: EventData) -> list[int]:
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
    outcome = data.is_any(data.outcomes + data.terminal)
    if settings.effects == "signed":
        links[np.ix_(data.is_any(data.treatments), outcome)] = "modulate"
    if settings.excitation and settings.effects == "signed":
        # A replay cannot make the pause that follows each real onset, so stacking excitation would run away.
        episodes = _episode_types(data)
        links[episodes, episodes] = "modulate"
    once = data.is_any(list(settings.once or ()))
    if settings.excitation and settings.effects == "signed":
        # A milestone, such as a relapse or a recovery, can raise later risks or lower them.
        links[once & outcome] = "modulate"
    links[once, once] = "nothing"
    stop = data.is_any(tuple(data.infusions.values()))
    links[stop] = "nothing"  # a stop acts by ending its infusion's exposure
    for (source, target), link in settings.pairs.items():
        for name in (source, target):
            require_known(name, ("*", *types), "event type in `pairs`")
        sources, targets = (np.ones(len(types), bool) if n == "*" else data.is_any([n]) for n in (source, target))
        links[np.ix_(sources, targets)] = link or "nothing"
    return links
