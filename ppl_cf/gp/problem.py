"""A counterfactual Gaussian process bound to data: what the fitting code works on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import jax
import numpy as np
import numpyro.distributions as dist

from ppl_cf.compute import bucket, in_float64, padded
from ppl_cf.data.rows import Rows as Doses
from ppl_cf.data.traces import TraceData
from ppl_cf.errors import InputError, require_known
from ppl_cf.fitting.problem import labels_of
from ppl_cf.gp.defaults import coordinates, default_sites, standardised
from ppl_cf.gp.model import Records, gp_model
from ppl_cf.gp.rows import Packing, boxes_on, doses_of, pack, spline_basis
from ppl_cf.gp.settings import Box, GPSettings
from ppl_cf.gp.start import MixedModel, cluster_centres, fit_mixed_model
from ppl_cf.gp.structure import (
    AXES,
    Scales,
    Structure,
    choose_structure,
    first_and_last,
    measure_scales,
    responses_of,
    with_default_mean,
)
from ppl_cf.gp.timing import keys
from ppl_cf.priors import Site, resolve_priors

Values = dict[str, np.ndarray]


def _require_traces(data: object) -> None:
    if not isinstance(data, TraceData):
        raise InputError(f"A CounterfactualGP takes the result of `cf.read_traces`, not a {type(data).__name__}.")


@dataclass(frozen=True, eq=False)
class GPProblem:
    settings: GPSettings
    data: TraceData
    structure: Structure
    scales: Scales
    sites: Mapping[str, Site]
    stated_priors: dict[str, dist.Distribution]
    coords: dict[str, list[Any]]

    model: ClassVar = staticmethod(gp_model)
    em_sites: ClassVar = ()
    timers: ClassVar[tuple[Values, Values]] = ({}, {})

    @classmethod
    @in_float64
    def bind(cls, settings: GPSettings, data: TraceData) -> GPProblem:
        _require_traces(data)
        if data.n_subjects < settings.classes:
            raise InputError(f"{data.n_subjects} subjects cannot fill {settings.classes} classes. Use fewer.")
        settings = with_default_mean(settings, data)
        structure, scales = choose_structure(settings, data), measure_scales(settings, data)
        sites, coords = default_sites(structure, scales, data), coordinates(structure, data.treatments)
        priors = resolve_priors(sites, coords, settings.priors)
        for name in settings.priors if isinstance(settings.priors, Mapping) else ():
            require_known(name, priors, "parameter of this model in `priors`")
        return cls(settings, data, structure, scales, sites, priors, coords)

    def on(self, data: TraceData) -> GPProblem:
        """The same model and priors for other traces, which may lack some of the treatments."""
        _require_traces(data)
        own = self.data
        if data.transform != own.transform:
            raise InputError(f"The model was fitted with transform={own.transform!r}. Read these traces with it too.")
        if data.unit and own.unit and data.unit != own.unit:
            raise InputError(f"The model counts time in {own.unit}, and these traces in {data.unit}. Use one unit.")
        for name in data.treatments:
            require_known(name, own.treatments, "treatment")
        kind = np.array([own.treatments.index(name) for name in data.treatments], int)[data.dose_kind]
        subject, time, kind, _ = Doses(data.dose_subject, data.dose_time, kind).sorted()
        aligned = replace(data, treatments=own.treatments, dose_subject=subject, dose_time=time, dose_kind=kind)
        return replace(self, data=aligned)

    def without_actions(self) -> GPProblem:
        """For reading traces whose doses and measurement times say nothing about their class."""
        structure = self.structure._replace(measuring=(), at_measurement=(), between_measurements=())
        return replace(self, settings=replace(self.settings, actions=None), structure=structure)

    @property
    def flat(self) -> bool:
        return isinstance(self.settings.priors, str)

    @property
    def components(self) -> int:
        return self.structure.classes

    @cached_property
    def priors(self) -> dict[str, dist.Distribution]:
        return {name: standardised(prior, self.sites[name]) for name, prior in self.stated_priors.items()}

    @property
    def durations(self) -> np.ndarray:
        """Of the boxes."""
        responses = responses_of(self.settings, self.data.treatments)
        return np.array([response.duration for response in responses if isinstance(response, Box)], float)

    @property
    def boxes(self) -> np.ndarray:
        """[measurement, box] whether each is on."""
        data = self.data
        return boxes_on(doses_of(data), self.structure.treatments("box"), self.durations, keys(data.subject, data.time))

    def pack(
        self, course: Doses | None = None, queries: np.ndarray | None = None, now: np.ndarray | None = None
    ) -> Packing:
        return pack(self.settings, self.structure, self.scales, self.durations, self.data, course, queries, now)

    @cached_property
    @in_float64
    def records(self) -> Records:
        packing = self.pack()
        taken = np.zeros((len(packing.rows.time), packing.seats), bool)
        taken.flat[packing.place] = True
        place = padded(packing.place, bucket(len(packing.place), least=1024))
        return jax.device_put(Records(packing.rows, packing.blocks, taken, place))

    @property
    def em_records(self) -> Records:
        return self.records

    @property
    def treatment_of(self) -> dict[str, str]:
        effects: dict[str, str] = {}
        for site in ("effect", "short_height", "long_height"):
            labels, axis = labels_of(self, site), self.sites[site].dims[0]
            for kind, slots in zip(self.structure.treatments(axis), self.structure.slots(axis), strict=True):
                effects |= {labels[slot]: self.data.treatments[kind] for slot in slots}
        return effects

    @property
    def observed(self) -> tuple[Values, dict[str, list[str]], dict[str, list[Any]]]:
        """Only what the likelihood scores, so that fits which score different things are never compared."""
        data = self.data
        scored = (np.diff(data.subject, prepend=-1) == 0) | bool(self.structure.splines)
        columns = {"value": data.value[scored], "time": data.time[scored], "subject_position": data.subject[scored]}
        dims = {name: ["measurement"] for name in columns}
        if self.settings.actions:
            doses = {
                "dose_subject_position": data.dose_subject,
                "dose_time": data.dose_time,
                "dose_kind": data.dose_kind,
            }
            columns, dims = columns | doses, dims | {name: ["dose"] for name in doses}
        return columns, dims, {}

    @cached_property
    def _mixed_model(self) -> MixedModel:
        data, scales = self.data, self.scales
        basis, value = spline_basis(self.settings, scales, data.time), (data.value - scales.level) / scales.spread
        return fit_mixed_model(first_and_last(data)[0], basis, self.boxes, value)

    def shares(self, records: Records) -> list[Records]:
        return [records]

    def sampled(self, seed: int) -> GPProblem:
        return self

    def start(self, rng: np.random.Generator, index: int) -> Values:
        """Appendix D, in the data's own scales. Later starts stray further from the defaults."""
        values, stray = {}, 0.5 if index else 0.1
        for name, prior in self.priors.items():
            site = self.sites[name]
            values[name], nudge = np.full(prior.shape(), site.centre, float), rng.normal(0, stray, prior.shape())
            if isinstance(site.default, dist.LogNormal):
                values[name] *= np.exp(nudge)
            elif isinstance(site.default, dist.Normal):
                values[name] += nudge * float(site.default.scale) / 2
        if self.structure.splines:
            mixed, scales = self._mixed_model, self.scales
            values["mean"] = scales.level + scales.spread * cluster_centres(mixed.coefficients, self.components, rng)
            values["noise_sd"][:] = scales.spread * mixed.noise_sd
            if self.structure.box:
                values["effect"][self.structure.slots("box")] = scales.spread * mixed.effects[:, None]
        return values

    def _by_class(self, name: str, value: np.ndarray) -> np.ndarray:
        """A site's values as [class, feature]."""
        axis = self.sites[name].dims[0]
        return (value if axis == "class" else value[self.structure.slots(axis).T]).reshape(self.components, -1)

    def order(self, values: Values) -> np.ndarray:
        """The classes from the lowest mean to the highest; centred ones from the least noisy, then by response."""
        names = [name for name in ("mean", "noise_sd", "effect", "short_height") if name in values]
        return np.lexsort([self._by_class(name, values[name]).mean(1) for name in reversed(names)])

    def signature(self, values: Values) -> np.ndarray:
        features = []
        for name, value in values.items():
            default = self.sites[name].default
            free = 4 * value / float(default.scale) if isinstance(default, dist.Normal) else np.log(value)
            features.append(self._by_class(name, free))
        return np.hstack(features)

    def permute(self, values: Values, order: np.ndarray) -> Values:
        index = {"class": order}
        for axis in AXES:
            slots = self.structure.slots(axis)
            index[axis] = np.arange(len(self.coords[axis]))
            index[axis][slots] = slots[:, order]
        return {name: value[index[self.sites[name].dims[0]]] for name, value in values.items()}

    def refined(self, values: Values) -> None:
        """The likelihood is exact already."""
