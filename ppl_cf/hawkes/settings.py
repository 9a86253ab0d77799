"""What a user chooses about a Hawkes model, and how the choices left open are made for one data set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from pandas.api.types import is_list_like

from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError, require_count, require_known, require_number
from ppl_cf.hawkes.defaults import TimeScale
from ppl_cf.hawkes.once import find_once_only, require_once_only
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
# Terms that are on wherever they can apply: each one's keyword, and the parameters that ask for it in `given`.
OPTIONAL_TERMS = {
    "saturation": ("saturation",),
    "modifiers": ("modifier",),
    "amounts": ("half_effect", "amount_sd"),
}
# Terms that `fit` adds where the records call for them: each one's keyword, and its value when off.
CHOSEN_TERMS: dict[str, Any] = {"frailty": False, "onset": (), "own_half_life": (), "inhibition": ()}
LISTS = {
    "once": "event types",
    "log_scale": "variables",
    "at_visits": "treatments",
    "onset": "treatments",
    "own_half_life": "pairs such as 'flare -> drug'",
    "inhibition": "pairs such as 'flare -> fever'",
}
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
    amounts: bool | None = None
    frailty: bool | None = None
    onset: Sequence[str] | None = None
    own_half_life: Sequence[str] | None = None
    inhibition: Sequence[str] | None = None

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
        for name in (*TIME_TERMS, *OPTIONAL_TERMS, "frailty", "process", "values_by_state"):
            if not isinstance(getattr(self, name), bool | None):
                raise InputError(f"`{name}` is True or False, not {getattr(self, name)!r}.")
        for name, what in LISTS.items():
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
    terms |= {name: off for name, off in CHOSEN_TERMS.items() if getattr(settings, name) is None}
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
