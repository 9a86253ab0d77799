"""Records in plain form: what describes them, and their columns along the axes subject, event, gap and so on."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from ppl_cf.data.records import EventData, Gaps, Measurements
from ppl_cf.data.traces import TraceData
from ppl_cf.storage.plain import Arrays, Section, whole

MEASUREMENTS = ("measurement_subject", "measurement_time", "measurement_variable", "value")


def write_events(data: EventData) -> tuple[Section, xr.Dataset]:
    """`event_subject` and `event_type` are positions along the axes subject and type, as are those of gaps."""
    description = {
        "outcomes": data.outcomes,
        "terminal": data.terminal,
        "treatments": data.treatments,
        "infusions": data.infusions,
        "covariates": data.covariate_names,
        "horizon": data.horizon,
        "unit": data.unit,
        "timezone": data.timezone,
        "notes": data.notes,
        "with_amounts": data.with_amounts,
        "episodes": data.episodes,
    }
    gaps = data.gaps
    columns = _columns(
        subject=_subjects(data) | {"start": data.start, "end": data.end, "planned_end": data.planned_end},
        event={"event_subject": data.subject, "event_time": data.time, "event_type": data.kind, "amount": data.amount},
        gap={"gap_subject": gaps.subject, "gap_type": gaps.kind, "gap_start": gaps.start, "gap_stop": gaps.stop},
    )
    if data.variables:
        description["variables"] = data.variables
        columns = columns.merge(_columns(measurement=dict(zip(MEASUREMENTS, data.measurements, strict=True))))
    columns["covariates"] = (("subject", "covariate"), data.covariates)
    return description, columns.assign_coords(type=list(data.types), covariate=np.array(data.covariate_names, str))


def read_events(description: Section, columns: Arrays) -> EventData:
    gaps = whole(
        Gaps,
        subject=columns["gap_subject"],
        kind=columns["gap_type"],
        start=columns["gap_start"],
        stop=columns["gap_stop"],
    )
    return whole(
        EventData,
        outcomes=tuple(description["outcomes"]),
        terminal=tuple(description["terminal"]),
        treatments=tuple(description["treatments"]),
        infusions=description["infusions"],
        covariate_names=tuple(description["covariates"]),
        horizon=description["horizon"],
        unit=description["unit"],
        timezone=description["timezone"],
        notes=tuple(description["notes"]),
        **_read_subjects(columns),
        start=columns["start"],
        end=columns["end"],
        planned_end=columns.get("planned_end"),
        covariates=columns["covariates"],
        subject=columns["event_subject"],
        time=columns["event_time"],
        kind=columns["event_type"],
        amount=columns.get("amount"),
        with_amounts=tuple(description.get("with_amounts", ())),
        episodes=description.get("episodes", {}),
        gaps=gaps,
        variables=tuple(description.get("variables", ())),
        measurements=Measurements(*map(columns.get, MEASUREMENTS, Measurements.none(), strict=True)),
    )


def write_traces(data: TraceData) -> tuple[Section, xr.Dataset]:
    """`value` is on the transformed scale, and `dose_treatment` is a position along the axis treatment."""
    description = {"treatments": data.treatments, "transform": data.transform, "unit": data.unit, "notes": data.notes}
    columns = _columns(
        subject=_subjects(data),
        measurement={"measurement_subject": data.subject, "measurement_time": data.time, "value": data.value},
        dose={"dose_subject": data.dose_subject, "dose_time": data.dose_time, "dose_treatment": data.dose_kind},
    )
    return description, columns.assign_coords(treatment=np.array(data.treatments, str))


def read_traces(description: Section, columns: Arrays) -> TraceData:
    return whole(
        TraceData,
        treatments=tuple(description["treatments"]),
        transform=description["transform"],
        unit=description["unit"],
        notes=tuple(description["notes"]),
        **_read_subjects(columns),
        subject=columns["measurement_subject"],
        time=columns["measurement_time"],
        value=columns["value"],
        dose_subject=columns["dose_subject"],
        dose_time=columns["dose_time"],
        dose_kind=columns["dose_treatment"],
    )


def _columns(**by_axis: Mapping[str, np.ndarray | None]) -> xr.Dataset:
    return xr.Dataset(
        {
            name: (axis, column)
            for axis, columns in by_axis.items()
            for name, column in columns.items()
            if column is not None
        }
    )


def _subjects(data: EventData | TraceData) -> dict[str, np.ndarray | None]:
    return {"id": data.ids, "group": data.group, "origin": data.origin}


def _read_subjects(columns: Arrays) -> dict[str, np.ndarray | None]:
    ids = columns["id"]
    if ids.dtype.kind == "U":
        ids = ids.astype(object)  # as the readers hold text
    return {"ids": ids, "group": columns["group"], "origin": columns.get("origin")}
