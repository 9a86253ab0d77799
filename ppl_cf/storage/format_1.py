"""The migration of format 1 to the plain form of format 2. Both are fixed, so this file imports no model class.

In format 1's manifest each JSON object is {tag: content}, where the tag stood for a class and the content for its
fields. Arrays lie in the manifest, or at a place in the file. Its models have none of the later terms:
time, saturation, modifiers, amounts and frailty. Its first files have no planned ends, time zone or cautions.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ppl_cf.storage.plain import Arrays, Section

type PlainForm = tuple[Section, dict[str, Arrays]]

KINDS = {name: name for name in ("box", "short_long", "event_count", "good_share", "squared_loss", "survival_time")}
KINDS["custom_reward"] = "custom"
GP_AXES = ("covariance", "box", "curve", "measuring", "at_measurement", "between_measurements")

# Format 1's name, and format 2's.
SUBJECTS = {"ids": "id", "group": "group", "origin": "origin"}
EVENTS = {"start": "start", "end": "end", "planned_end": "planned_end", "covariates": "covariates"}
EVENTS |= {"subject": "event_subject", "time": "event_time", "kind": "event_type"}
GAPS = {"subject": "gap_subject", "kind": "gap_type", "start": "gap_start", "stop": "gap_stop"}
TRACES = {"subject": "measurement_subject", "time": "measurement_time", "value": "value"}
TRACES |= {"dose_subject": "dose_subject", "dose_time": "dose_time", "dose_kind": "dose_treatment"}
SCALES = {"level": "value_mean", "spread": "value_sd", "change": "change_sd", "length": "trace_length"}
SCALES |= {"start": "first_time", "end": "last_time"}
AGENT = {"allowed": "allowed", "logits": "logits", "position": "delay_position", "spread": "delay_spread"}
PATH = {"value": "path_value", "signal_to_noise": "path_signal_to_noise"}
PATH |= {"logits": "path_logits", "position": "path_delay_position"}
BELIEF = {
    "baseline": "baseline",
    "excitation": "excitation",
    "decay": "excitation_decay_rate",
    "effect": "log_rate_ratio",
    "fade": "exposure_decay_rate",
    "covariate": "covariate_effect",
    "initial": "initial",
    "switch": "switch_rate",
    "shift": "switch_shift",
}


def migrate(manifest: Section, arrays: Mapping[str, Arrays]) -> PlainForm:
    content = _untagged(manifest, arrays)
    return _policy(content) if "policy" in manifest else _fit(content)


def _untagged(node: Any, arrays: Mapping[str, Arrays]) -> Any:
    """Each class's fields as a dict. Priors, responses and rewards come out in format 2's form."""
    if isinstance(node, list):
        return [_untagged(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    match tag:
        case "float":
            return float(content)
        case "support":
            return content
        case "tuple" | "table":
            return _untagged(content, arrays)
        case "dict":
            return {tuple(key) if isinstance(key, list) else key: item for key, item in _untagged(content, arrays)}
        case "array" | "scalar":
            if "place" in content:
                group, name = content["place"].split("/")
                items = arrays[group][name]
            else:
                items = _untagged(content["items"], arrays)
            array = np.array(items, content["dtype"]).reshape(content["shape"])
            return array if tag == "array" else array.item()
    fields = {name: _untagged(item, arrays) for name, item in content.items()}
    if tag[0].isupper():
        return {"family": tag, **{name: _listed(value) for name, value in fields.items()}}
    return {"kind": KINDS[tag], **fields} if tag in KINDS else fields


def _listed(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _renamed(fields: Section, names: Mapping[str, str]) -> Section:
    return {new: fields[old] for old, new in names.items() if fields.get(old) is not None}


def _fit(fit: Section) -> PlainForm:
    problem, options, estimate, draws = fit["problem"], fit["options"], fit["estimate"], fit["draws"]
    family = "gp" if "scales" in problem else "hawkes"
    model, groups = _gp(problem) if family == "gp" else _hawkes(problem)
    state_choice = None
    if table := fit["state_choice"]:
        columns = zip(table["columns"], zip(*table["data"], strict=True), strict=True)
        state_choice = {"states": table["index"]} | {name: list(cells) for name, cells in columns}
    manifest = {
        "holds": "fit",
        "model": family,
        **model,
        "fitting": options,
        "search": {
            "stop": estimate["stop"],
            "trace": estimate["trace"].tolist(),
            "starts": estimate["starts"].tolist(),
        },
        "limits": None,
        "unsupported": None,
        "state_choice": state_choice,
    }
    groups |= {"mode": estimate["values"], "posterior": draws["posterior"]}
    if options["method"] != "given":
        groups |= {"sample_stats": draws["stats"], "log_likelihood": {"records": draws["by_subject"]}}
    if options["robust"]:
        groups["robust_posterior"] = draws["used"]
    return manifest, groups


def _policy(policy: Section) -> PlainForm:
    model, groups = _hawkes(policy["problem"])
    tuned, agent = policy["tuned"], policy["tuned"]["agent"]
    manifest = {
        "holds": "policy",
        **model,
        "rules": policy["rules"],
        "reward": policy["reward"],
        "optimizing": policy["options"],
        "support": tuned["support"],
        "doubts": policy["doubts"],
        "caveats": policy["caveats"],
        "cautions": policy.get("cautions", []),
    }
    groups["policy"] = _renamed(agent, AGENT) | _renamed(tuned["progress"], PATH)
    groups["policy"] |= {"restart_value": tuned["restart_values"]}
    if belief := agent["model"]:
        types = len(belief["decay"])
        later_terms = {
            "time_effect": np.zeros((types, 0)),
            "exposure_plateau": np.ones(types),
            "modifier": np.zeros((types, types, 0)),
            "onset_rate": np.zeros(types),
            "concentration_gain": np.zeros(types),
            "curvature": np.zeros((types, types)),
            "frailty_loading": np.zeros(types),
            "amount_mean": np.zeros_like(belief["baseline"]),
            "amount_sd": np.zeros((types, 2)),
            "amount_effect": np.zeros((types, 3 + belief["covariate"].shape[1] + types)),
        }
        groups["belief"] = _renamed(belief, BELIEF) | later_terms
    return manifest, groups


def _parameters(problem: Section, priors: Section) -> Section:
    parameters = {
        name: {"axes": site["dims"], "default_prior": site["default"], "start": _listed(site["centre"])}
        for name, site in problem["sites"].items()
    }
    return {"axes": problem["coords"], "parameters": parameters, "priors": priors}


def _hawkes(problem: Section) -> tuple[Section, dict[str, Any]]:
    settings, data, structure = problem["settings"], problem["data"], problem["structure"]
    types = np.array([*data["outcomes"], *data["terminal"], *data["treatments"], *data["infusions"].values()], object)

    def names(field: str) -> object:
        return types[np.array(structure[field], int)].tolist()

    def by_name(field: str, labels: Any) -> Section:
        return dict(zip(labels, problem[field].tolist(), strict=True))

    configuration = settings | {
        "states": structure["states"],
        "step": problem["step"],
        "pairs": [[source, target, link] for (source, target), link in settings["pairs"].items()],
        "trend": False,
        "daily": False,
        "tick": 0.0,
        "once": [],
        "saturation": False,
        "modifiers": False,
    }
    choices = {
        "step": problem["step"],
        "quadrature": {"cuts": problem["cuts"], "pieces": problem["pieces"]},
        "modelled": names("modelled"),
        "excite": names("excite"),
        "modulate": names("modulate"),
        "move_state": names("movers"),
        "learned_half_life": names("learned_decay"),
        "learned_exposure_half_life": names("learned_fade"),
        "excitation_decay_rate": by_name("decay", types),
        "exposure_decay_rate": by_name("fade", types),
        "covariate_mean": by_name("covariate_centre", data["covariate_names"]),
        "covariate_sd": by_name("covariate_spread", data["covariate_names"]),
        "time_terms": [],
        **_parameters(problem, problem["priors"]),
    }
    kept = ("outcomes", "terminal", "treatments", "infusions", "horizon", "unit", "timezone", "notes")
    description = {name: data.get(name) for name in kept} | {"covariates": data["covariate_names"]}
    columns = _renamed(data, SUBJECTS | EVENTS) | _renamed(data["gaps"], GAPS)
    return {"configuration": configuration, "choices": choices, "data": description}, {"data": columns}


def _gp(problem: Section) -> tuple[Section, dict[str, Any]]:
    settings, data, structure = problem["settings"], problem["data"], problem["structure"]
    treatments, centred = data["treatments"], settings["mean"] == "first"
    # What format 1 left to the defaults of its day.
    defaults = {
        "response": {name: {"kind": "short_long", "by_class": False} for name in treatments},
        "covariance": ["integrated_ou", "intercept", "slope", "curvature"] if centred else ["matern"],
        "covariance_by_class": centred,
    }
    configuration = settings | {name: value for name, value in defaults.items() if settings[name] is None}
    members = {
        axis: [
            {"treatment": treatments[kind] if kind >= 0 else None, "by_class": by_class}
            for kind, by_class in structure[axis]
        ]
        for axis in GP_AXES
    }
    choices = {
        "members": members,
        "scales": _renamed(problem["scales"], SCALES),
        **_parameters(problem, problem["stated_priors"]),
    }
    description = {name: data[name] for name in ("treatments", "transform", "unit", "notes")}
    columns = _renamed(data, SUBJECTS | TRACES)
    return {"configuration": configuration, "choices": choices, "data": description}, {"data": columns}
