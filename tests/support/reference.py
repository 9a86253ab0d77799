"""The likelihood the slow and obvious way: every state path enumerated, every integral taken numerically."""

import functools
import itertools
import math

import numpy as np
import pandas as pd
from scipy import stats
from scipy.integrate import fixed_quad, quad
from scipy.linalg import expm
from scipy.optimize import minimize_scalar

from ppl_cf.hawkes.quadrature import FRAILTY_NODES, FRAILTY_WEIGHTS
from tests.support.value_reference import Chart


def subject_likelihood(fit, position):
    """The likelihood, and each spell's posterior over states, with no frailty."""
    return given_frailty(fit, position)(0.0)


def tick_nodes(fit):
    """The model takes a concentration's mean over a tick at three nodes. All else is exact, which eight are too."""
    return 3 if fit.problem.structure.accumulating else 8


def given_frailty(fit, position):
    """The same, as a function of the frailty."""
    data, problem = fit.data, fit.problem
    p = problem.parameters(fit.estimate.values)
    mine = data.subject == position
    events = list(zip(data.time[mine].tolist(), data.kind[mine].tolist(), strict=True))
    gaps = [(kind, a, b) for subject, kind, a, b in zip(*data.gaps, strict=True) if subject == position]
    start, end = data.start[position], data.end[position]
    stop_of = {data.types.index(a): data.types.index(b) for a, b in data.spells.items()}
    change_of = {data.types.index(a): data.types.index(b) for a, b in data.changes.items()}
    start_of = {b: a for a, b in [*stop_of.items(), *change_of.items()]}
    apart = problem.structure.apart
    sources = list(enumerate([*range(len(data.types)), *(kind for kind, _ in apart)]))
    typical, rounding = problem.amount_scales.typical, problem.amount_scales.rounding
    doses = [
        (*event, amount / typical[event[1]]) for event, amount in zip(events, data.rows.amounts[mine], strict=True)
    ]
    w = (data.covariates[position] - data.covariates.mean(0)) / data.covariates.std(0)
    effect = p.effect + (p.modifier @ w if p.modifier.size else 0)
    types, states = range(len(data.types)), range(problem.components)

    def last(kind, t):
        return max((s for s, k in events if k == kind and s < t), default=-math.inf)

    def running(kind, t):
        return kind in stop_of and last(kind, t) > last(stop_of[kind], t)

    def built_up(source, kind, t, earlier):
        """Each dose's own course, or that of each step of the rate, by the exponential of the compartments' matrix."""
        total, flow = 0.0, 0.0
        for s, k, amount in doses:
            if s < t and start_of.get(k, k) == kind:
                size = 0.0 if k == stop_of.get(kind) else 1.0 if math.isnan(amount) else amount
                course = passed_on(source, t - earlier - s)
                if kind in stop_of:
                    total, flow = total + (size - flow) * (1 - course.sum()), size
                else:
                    total += size * course[0] / peak(source)
        return total

    @functools.cache
    def passed_on(source, time):
        """How much is in the last compartment, of one unit in each."""
        fast, slow = p.onset[source], p.fade[source]
        return expm(time * (np.diag([-fast, -fast, -fast, -slow]) + np.diag([fast, fast, slow], -1)))[-1]

    @functools.cache
    def peak(source):
        return -minimize_scalar(lambda time: -passed_on(source, time)[0], bounds=(0, 10), options={"xatol": 1e-9}).fun

    def exposure(source, t, earlier=0.0):
        kind = sources[source][1]
        is_length = source >= len(data.types) and apart[source - len(data.types)] in stop_of.items()
        latest = last(kind if is_length else stop_of.get(kind, kind), t)
        if p.onset[source]:
            concentration = built_up(source, kind, t, earlier)
        elif running(kind, t) and not is_length:
            return 1.0
        else:
            concentration = 0.0 if latest == -math.inf else math.exp(-p.fade[source] * (t - earlier - latest))
        return p.plateau[source] * concentration / (1 + (p.plateau[source] - 1) * concentration)

    def count(source, t, earlier=0.0):
        return sum(
            math.exp(-p.decay[source] * (t - earlier - s)) for s, k in events if s < t and k == sources[source][1]
        )

    def hour(t):
        moment = pd.Timestamp(data.origin[position], tz="UTC") + pd.Timedelta(hours=t - 1e-9)
        return moment.tz_convert(data.timezone).hour

    timed = {term.name: term for term in problem.timed}

    def time_basis(t):
        parts = [[]]
        if "trend" in timed:
            parts.append(timed["trend"].basis[sum(edge < t - start - 1e-9 for edge in timed["trend"].edges[1:-1])])
        if "daily" in timed:
            parts.append(timed["daily"].basis[hour(t)])
        return np.concatenate(parts)

    jumps = {t for t, _ in events}
    if "trend" in timed:
        jumps |= set(start + timed["trend"].edges)
    if "daily" in timed:
        jumps |= set(np.arange(end + 1) - pd.Timestamp(data.origin[position]).minute / 60)
    chart, visits, choices = None, [], problem.structure.choices
    if data.variables:
        chart = Chart(fit, position, lambda t: p.values.covariate @ w + p.values.timed @ time_basis(t))
        visits = chart.visits
        jumps |= {*visits, *np.arange(start, end, problem.step)}
    renewals = sorted(jumps)
    jumps |= {t for _, a, b in gaps for t in (a, b)}

    @functools.cache
    def held(moment):
        return np.exp(chart.log_ratio(moment, moment + 1e-6, before=moment + 1e-9)) * p.values.between

    def rate(m, k, u, t, earlier=0.0):
        ratio = held(max(s for s in renewals if s < t))[m] if chart else 1.0
        return ratio * rate_but_for_levels(m, k, u, t, earlier)

    def amount_density(m, k, u, t, amount):
        if m not in problem.structure.titrated or math.isnan(amount):
            return 1.0
        same_drug = [
            (s, one)
            for s, n, one in doses
            if s < t and start_of.get(n, n) == start_of.get(m, m) and n not in stop_of.values()
        ]
        previous = max(((s, 1.0 if math.isnan(one) else one) for s, one in same_drug), default=(0, 1.0))[1]
        levels = []
        if chart:
            moment = t if m in choices and t in visits else max(s for s in renewals if s < t)
            levels = (
                chart.levels(t, t, before=t)
                if moment == t
                else chart.levels(moment, moment + 1e-6, before=moment + 1e-9)
            )
        counts = np.array([count(source, t) for source, _ in sources])
        features = [not same_drug, math.log(previous), u, *w, *levels, *(counts / (1 + counts))]
        spread = math.sqrt(p.amount_sd[m, int(bool(same_drug))] ** 2 + rounding[m])
        return stats.norm.pdf(math.log(amount), p.amount_mean[k, m] + p.amount_effect[m] @ features, spread)

    def visit(k, u, t):
        """Its values, and then each choice."""
        total, ratios = chart.density(t, k), np.exp(chart.log_ratio(t, t, before=t))
        for m in choices:
            odds = rate_but_for_levels(m, k, u, t) * ratios[m] * problem.value_scales.gap
            total *= (odds if (t, m) in events else 1) / (1 + odds)
        return total

    def rate_but_for_levels(m, k, u, t, earlier=0.0):
        """From the events before t, at a moment so much `earlier`."""
        excited, factor = excitation_and_factor(m, k, t, earlier)
        return (p.baseline[k, m] * math.exp(p.frailty[m] * u) + excited) * factor

    @functools.cache
    def excitation_and_factor(m, k, t, earlier):
        if m in problem.structure.once and last(m, t) > -math.inf:
            return 0.0, 0.0
        if running(m, t) or (m in start_of and not running(start_of[m], t)):
            return 0.0, 0.0
        if any(kind == m and a < t <= b for kind, a, b in gaps):
            return 0.0, 0.0
        excited = sum(p.excitation[k, m, n] * count(n, t, earlier) for n, _ in sources if p.excitation[k, m, n])
        exposed = [(a, exposure(a, t, earlier)) for a, _ in sources if effect[k, m, a]]
        pull = sum(effect[k, m, a] * e + p.curvature[m, a] * (e * e - e) for a, e in exposed)
        return excited, math.exp(pull + p.covariate[m] @ w + p.timed[m] @ time_basis(t))

    def event_rate(m, k, u, t):
        if not problem.tick:
            return rate(m, k, u, t)
        in_tick = np.vectorize(lambda earlier: rate(m, k, u, t, earlier))
        return fixed_quad(in_tick, 0, problem.tick, n=tick_nodes(fit))[0] / problem.tick

    switching = problem.structure.switching
    inner = {"time": np.arange(start, end - 1e-9, problem.step)[1:], "event": [t for t, _ in events], "subject": []}
    edges = sorted({start, end, *(t for t in inner[switching] if start < t < end)})

    def emission(k, u, a, b):
        cuts = sorted({a, b, *(t for t in jumps if a < t < b)})
        area = sum(
            quad(lambda t: sum(rate(m, k, u, t) for m in types), left, right, epsabs=1e-11)[0]
            for left, right in itertools.pairwise(cuts)
        )
        rates = [event_rate(m, k, u, t) for t, m in events if a < t <= b and not (m in choices and t in visits)]
        rates += [amount_density(m, k, u, t, amount) for t, m, amount in doses if a < t <= b]
        return math.exp(-area) * math.prod(rates) * math.prod(visit(k, u, t) for t in visits if a < t <= b)

    def transition(i, j, t):
        if switching == "event":
            return p.initial[j]
        now = math.nextafter(t, math.inf)
        rates = [p.switch[i, g] * math.exp(sum(p.shift[i, g, a] * exposure(a, now) for a in types)) for g in states]
        if chart:
            rates = rates * np.exp(p.values.switch_link[i] @ chart.levels(t, t + 1e-6, before=now))
        stay = math.exp(-problem.step * sum(rates))
        return stay if i == j else (1 - stay) * rates[j] / sum(rates)

    moves = [[[transition(i, j, t) for j in states] for i in states] for t in edges[1:-1]]
    history = math.prod(chart.density(t, None) for t in visits if t <= start)

    def likelihood(u):
        emissions, paths = [[emission(k, u, a, b) for k in states] for a, b in itertools.pairwise(edges)], {}
        for path in itertools.product(states, repeat=len(emissions)):
            weight = p.initial[path[0]] * math.prod(row[k] for row, k in zip(emissions, path, strict=True))
            paths[path] = weight * math.prod(move[i][j] for move, i, j in zip(moves, path, path[1:], strict=False))
        total = sum(paths.values())
        return total * history, {path: weight / total for path, weight in paths.items()}

    return likelihood


def log_likelihood(fit):
    structure, subjects = fit.problem.structure, np.arange(fit.data.n_subjects)
    nodes, weights = (FRAILTY_NODES, FRAILTY_WEIGHTS) if structure.frailty else ([0.0], [1.0])
    at_nodes = np.array([[one[0] for one in map(given_frailty(fit, position), nodes)] for position in subjects])
    group = fit.data.group if structure.shares_frailty else subjects
    return sum(math.log(at_nodes[group == one].prod(0) @ weights) for one in np.unique(group))
