"""A Hawkes model bound to data: what the fitting code works on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, pairwise
from typing import Any, ClassVar

import jax
import numpy as np
from numpyro.distributions import Distribution

from ppl_cf.compute import bucket, in_float64, on_gpu, padded
from ppl_cf.data.records import EventData
from ppl_cf.errors import InputError
from ppl_cf.fitting.maximise import SUBJECTS_PER_PARAMETER
from ppl_cf.fitting.problem import labels_of
from ppl_cf.hawkes.amount_scales import AmountScales
from ppl_cf.hawkes.blocks import Packing, pack
from ppl_cf.hawkes.concentration import dose_table
from ppl_cf.hawkes.defaults import TimeScale
from ppl_cf.hawkes.loading import PART_ROWS, load_rows
from ppl_cf.hawkes.model import Records, hawkes_model
from ppl_cf.hawkes.once import require_once_only
from ppl_cf.hawkes.pharmacokinetics import DEPOTS
from ppl_cf.hawkes.posterior import read_blocks
from ppl_cf.hawkes.settings import HawkesSettings, resolve
from ppl_cf.hawkes.structure import Known, Parameters, Structure
from ppl_cf.hawkes.terms import PARAMETERS, TERMS, TIME_TERMS, assemble, coordinates, default_sites
from ppl_cf.hawkes.terms.term import Context, ends_of
from ppl_cf.hawkes.terms.time_term import TimeTerm
from ppl_cf.hawkes.timeline import Timeline, build_timeline, joint_basis
from ppl_cf.hawkes.values.scales import NO_SCALES, Scales
from ppl_cf.hawkes.values.visits import Donors, Visits
from ppl_cf.hawkes.visit_lanes import lay_out
from ppl_cf.hawkes.wiring import choose_structure
from ppl_cf.limits import require_within
from ppl_cf.priors import Site, resolve_priors

Values = dict[str, np.ndarray]

SEARCH_ROWS, SEARCH_SUBJECTS = 400_000, 1000  # enough to tell one mode from another
SHARE_ROWS, MOST_SHARES = 1 << 18, 16

_assemble = jax.jit(assemble, static_argnums=0)


@dataclass(frozen=True, eq=False)
class HawkesProblem:
    settings: HawkesSettings  # with every choice resolved
    data: EventData
    structure: Structure
    sites: Mapping[str, Site]
    priors: dict[str, Distribution]
    coords: dict[str, list[Any]]
    step: float
    decay: np.ndarray
    fade: np.ndarray
    covariate_centre: np.ndarray
    covariate_spread: np.ndarray
    amount_scales: AmountScales
    cuts: int = 0
    pieces: int = 1
    spare_subjects: bool = True  # pad the subjects, so that other data sets compile nothing
    timed: tuple[TimeTerm, ...] = ()
    value_scales: Scales = NO_SCALES
    donors: Donors | None = None

    model: ClassVar = staticmethod(hawkes_model)
    em_sites: ClassVar = tuple(name for name, parameter in PARAMETERS.items() if parameter.has_em_step)

    @classmethod
    @in_float64
    def bind(
        cls, settings: HawkesSettings, data: EventData, modelled: np.ndarray | None = None, *, adapt: bool = True
    ) -> HawkesProblem:
        """By default a treatment that is never given inside a window has no rate of its own."""
        if not isinstance(data, EventData):
            raise InputError(f"A Hawkes model takes the result of `cf.read_events`, not a {type(data).__name__}.")
        if modelled is None:
            modelled = (data.counts().sum(0) > 0) | ~data.is_any([*data.treatments, *data.changes.values()])
        settings = resolve(settings, data, adapt=adapt)
        structure, decay, fade = choose_structure(settings, data, modelled)
        scale = TimeScale.of(data, settings.tick or 0.0)
        step = settings.step or scale.step
        timed = {name: TIME_TERMS[name].of(data, step, scale) for name in structure.timed}
        value_scales = Scales.of(data, settings.log_scale or (), scale.window)
        amount_scales = AmountScales.of(data, structure)
        context = Context(structure, data, scale, timed, value_scales, amount_scales)
        sites, coords = default_sites(context), coordinates(context)
        priors = resolve_priors(sites, coords, settings.priors)
        centre, spread = data.covariates.mean(0), data.covariates.std(0)
        spread[np.ptp(data.covariates, axis=0) == 0] = 1
        return cls(
            settings,
            data,
            structure,
            sites,
            priors,
            coords,
            step,
            decay,
            fade,
            centre,
            spread,
            amount_scales,
            timed=tuple(timed.values()),
            value_scales=value_scales,
            donors=Donors.of(data) if data.variables else None,
        )

    def on(self, data: EventData) -> HawkesProblem:
        """The same model, priors and grid for other records."""
        if not isinstance(data, EventData):
            raise InputError(f"The records must come from `cf.read_events`, and not be a {type(data).__name__}.")
        if (data.types, data.covariate_names) != (self.data.types, self.data.covariate_names):
            raise InputError(
                f"These records have types {data.types} and covariates {data.covariate_names}, but the model has "
                f"{self.data.types} and {self.data.covariate_names}. Read them with the same settings."
            )
        if data.variables != self.data.variables:
            raise InputError(
                f"These records have the measured variables {data.variables}, but the model has "
                f"{self.data.variables}. Read them with the same variables=."
            )
        for kind in self.structure.with_amounts:
            if data.types[kind] not in data.with_amounts and kind in data.kind:
                raise InputError(f"The model has amounts of {data.types[kind]!r}, and these records have none.")
        require_once_only(self.settings.once or (), data)
        return replace(self, data=data)

    @property
    def flat(self) -> bool:
        return isinstance(self.settings.priors, str)

    @property
    def components(self) -> int:
        return self.structure.states

    @property
    def covariates(self) -> np.ndarray:
        standard = (self.data.covariates - self.covariate_centre) / self.covariate_spread
        return padded(standard, bucket(len(standard), least=1024)) if self.spare_subjects else standard

    @property
    def tick(self) -> float:
        return self.settings.tick or 0.0

    @cached_property
    def visits(self) -> Visits | None:
        return Visits.of(self.data, self.value_scales) if self.data.variables else None

    @cached_property
    def known(self) -> Known:
        return self.known_with(self.visits)

    def known_with(self, visits: Visits | None) -> Known:
        data, structure, amounts = self.data, self.structure, self.amount_scales
        covariates, scales, lanes, kin = self.covariates, self.value_scales, None, None
        if visits is not None:
            lanes = lay_out(visits, data, structure, scales, amounts, self.timed, self.step, len(covariates))
        if structure.shares_frailty:
            kin = np.append(np.unique(data.group, return_inverse=True)[1], np.arange(data.n_subjects, len(covariates)))
        doses = dose_table(data, structure, amounts, len(covariates))
        rounding = np.nan_to_num(amounts.rounding)
        return Known(covariates, joint_basis(self.timed), self.step, self.tick, scales, rounding, lanes, doses, kin)

    @property
    def _fading(self) -> bool:
        changing = {*self.structure.learned_fade, *self.structure.accumulating}
        return any(source in changing or self.fade[source] for source in self.structure.modulators)

    @property
    def _gridded(self) -> bool:
        return self.structure.has_chain or self._fading or bool(self.structure.variables)

    @cached_property
    def timeline(self) -> Timeline:
        cuts, pieces, tick = (self.cuts, self.pieces, self.tick) if self._fading else (0, 1, 0.0)
        return build_timeline(
            self.data,
            self.structure,
            self.step,
            self.timed,
            grid=self._gridded,
            cuts=cuts,
            pieces=pieces,
            tick=tick,
            visits=self.visits,
        )

    @cached_property
    def row_estimate(self) -> np.ndarray:
        """[subject] about how many rows, without making them."""
        data = self.data
        cells = (data.end - data.start) / self.step * self._gridded
        cells += sum(one.count(data) for one in self.timed)
        if self.visits is not None:
            cells += 2 * np.diff(self.visits.first)
        require_within("grid cells", cells.sum(), "Choose a longer `step`.")
        return np.asarray(np.bincount(data.subject, minlength=data.n_subjects) + cells + 2)

    def groups_of(self, rows: int) -> list[np.ndarray]:
        """Runs of subjects with about this many rows in each."""
        part = (np.cumsum(self.row_estimate) - self.row_estimate) // rows
        return np.split(np.arange(len(part)), np.flatnonzero(np.diff(part)) + 1)

    def of_subjects(self, positions: np.ndarray) -> HawkesProblem:
        return self if len(positions) == self.data.n_subjects else self.on(self.data.take(positions))

    def shares(self, records: Records) -> list[Records]:
        """How many does not depend on the machine, so neither does the rounding. Each would repeat a filter."""
        count = min(records.rows.width.size // SHARE_ROWS, MOST_SHARES)
        if count < 2 or records.cut or on_gpu(records) or self.structure.variables or self.structure.shares_frailty:
            return [records]
        edges = np.linspace(0, int(records.blocks), count + 1).astype(int).tolist()
        return [records._replace(first=first, blocks=stop) for first, stop in pairwise(edges)]

    def sampled(self, seed: int) -> HawkesProblem:
        share = SEARCH_ROWS / self.row_estimate.sum() / (1 + self.structure.variables)
        parameters = sum(int(np.prod(prior.shape())) for prior in self.priors.values())
        count = max(int(share * self.data.n_subjects), SEARCH_SUBJECTS)
        if self.structure.variables:  # enough to precondition the search on all of them
            count = max(count, SUBJECTS_PER_PARAMETER * parameters)
        return self if count > self.data.n_subjects / 2 else self.on(self.data.sample(count, seed))

    def log_likelihoods(self, values: Values) -> np.ndarray:
        """[subject] with a finer quadrature than the search needs: three times the rows, unless they are many."""
        exact = self
        if self.row_estimate.sum() <= PART_ROWS / 2:
            exact = replace(self, cuts=max(self.cuts_for(values, reach=0.5), self.cuts), pieces=3)
        parts = [exact] if self.structure.shares_frailty else map(exact.of_subjects, exact.groups_of(PART_ROWS // 8))
        return np.concatenate([np.bincount(part.timeline.subject, part.read(values).log_evidence) for part in parts])

    @cached_property
    def packing(self) -> Packing:
        return self.packed(None)

    def packed(self, capacity: int | None) -> Packing:
        return pack(self.timeline, self.structure, self.data, self.value_scales, self.amount_scales, capacity)

    @cached_property
    @in_float64
    def records(self) -> Records:
        rows, blocks = load_rows(self)
        device = rows.width.device if on_gpu(rows) else None
        rest = jax.device_put((blocks, self.known, self.decay, self.fade), device)
        return Records(rows, *rest)._replace(cut=rows.cut_subjects or None)

    @property
    def em_records(self) -> Records:
        return self.records._replace(observed_weight=0.0)

    @property
    def timers(self) -> tuple[Values, Values]:
        traces = {name: trace for term in TERMS for name, trace in term.traces(self.structure).items()}
        half_lives = {name: trace for name, trace in traces.items() if PARAMETERS[name].kind == "half-life"}
        return half_lives, {name: trace for name, trace in traces.items() if name not in half_lives}

    @property
    def treatment_of(self) -> dict[str, str]:
        structure, types, treatments = self.structure, self.data.types, self.data.treatments
        outcomes = self.data.outcomes + self.data.terminal
        effects = {}
        for site, pairs in (("log_rate_ratio", structure.modulate), ("branching", structure.excite)):
            for label, (source, target) in zip(labels_of(self, site), cycle(pairs)):
                if types[source] in treatments and types[target] in outcomes:
                    effects[label] = types[source]
        return effects | dict(zip(labels_of(self, "switch_shift"), cycle(self.coords["treatment"])))

    @property
    def observed(self) -> tuple[Values, dict[str, list[str]], dict[str, list[Any]]]:
        return {"counts": self.data.counts()}, {"counts": ["subject", "type"]}, {"type": list(self.data.types)}

    @in_float64
    def parameters(self, values: Values) -> Parameters:
        return jax.tree.map(np.asarray, _assemble(self.structure, values, self.decay, self.fade))

    def half_life_of(self, source: int, values: Values) -> float:
        """Of a type's exposure or, if it has none, of its excitation."""
        parameters = self.parameters(values)
        if source in self.structure.exposures or not self.fade[source]:
            return float(parameters.exposure_half_life[source])
        return float(np.log(2) / parameters.decay[source])

    def read(self, values: Values) -> Any:
        """The states' posterior and the expected counts, row by row."""
        return read_blocks(self.structure, self.parameters(values), self.packing, self.known)

    def start(self, rng: np.random.Generator, index: int) -> Values:
        """The first start spreads the states from quiet to busy; the others add noise to less and less of that."""
        values = {name: np.broadcast_to(self.sites[name].centre, p.shape()).copy() for name, p in self.priors.items()}
        levels = np.linspace(-1, 1, self.components)[:, None] * (self.components > 1)
        if "baseline" in values:
            values["baseline"] *= np.exp(levels / (1 + index / 2))
        for name in ("baseline", "branching", "half_life", "exposure_half_life", "switch_rate"):
            if index and name in values:
                values[name] *= np.exp(rng.normal(0, 0.7, values[name].shape))
        if "state_shift" in values:
            values["state_shift"] += 0.3 * levels * (rng.choice([-1, 1], self.structure.variables) if index else 1)
        if index and "log_rate_ratio" in values:  # states may differ in nothing but their response
            values["log_rate_ratio"] += rng.normal(0, 0.5, values["log_rate_ratio"].shape)
        return values

    def carried_over(self, other: HawkesProblem, values: Values) -> Values:
        """A start that takes, label by label, the `values` of a smaller model with as many states."""
        start = self.start(np.random.default_rng(0), 0)
        for name in start.keys() & values.keys():
            theirs = dict(zip(labels_of(other, name), values[name].ravel(), strict=True))
            own = zip(labels_of(self, name), start[name].ravel(), strict=True)
            start[name] = np.reshape([theirs.get(label, value) for label, value in own], start[name].shape)
        return start

    def order(self, values: Values) -> np.ndarray:
        """The states from the lowest rate of outcomes to the highest."""
        data, timeline = self.data, self.timeline
        weights = self.read(values).responsibility * timeline.inside[:, None]
        counted = np.isin(timeline.kind, np.flatnonzero(data.is_any(data.outcomes or data.terminal or data.types)))
        return np.argsort(weights[counted].sum(0) / (timeline.width @ weights + 1e-300), kind="stable")

    def signature(self, values: Values) -> np.ndarray:
        """[state, feature]: its own parameters, and the totals of those that lead out of it and into it."""
        ends = ends_of(self.structure.moves)
        features = []
        for name, value in sorted(values.items()):
            axis = self.sites[name].dims[0]
            # The root, since the logarithm of a rate near 0 varies much and means little.
            value = np.sqrt(value) if PARAMETERS[name].kind in ("rate", "share") else value
            if axis == "state":
                features.append(value)
            elif axis == "move":
                features += [(end == np.arange(self.components)[:, None]) @ value for end in ends]
        return np.column_stack(features)

    def permute(self, values: Values, order: np.ndarray) -> Values:
        moves = self.structure.moves
        index: dict[str, Any] = {
            "state": order,
            "move": [moves.index((order[origin], order[goal])) for origin, goal in moves],
        }
        return {name: value[index.get(self.sites[name].dims[0], slice(None))] for name, value in values.items()}

    def refined(self, values: Values) -> HawkesProblem | None:
        """A finer quadrature, where the fitted half-lives are too short for this one. None splits a tick."""
        cuts = self.cuts_for(values, reach=4.0)
        return replace(self, cuts=cuts) if cuts > self.cuts and not self.tick else None

    def cuts_for(self, values: Values, reach: float) -> int:
        """How often to halve the row after a dose, so that its log rate bends by at most `reach` across it."""
        parameters = self.parameters(values)
        sources = self.structure.modulators
        steepest = np.maximum(parameters.fade / np.minimum(parameters.plateau, 1), parameters.onset / DEPOTS)
        fastest = steepest[sources] * (1 + np.abs(parameters.effect[..., sources]).max((0, 1), initial=0))
        return int(np.clip(np.ceil(np.log2(fastest.max(initial=0) * self.step / reach + 1e-9)), 0, 12))
