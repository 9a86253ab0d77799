"""The likelihood the slow and obvious way: every state path enumerated, every integral taken numerically."""

import functools
import itertools
import math

import numpy as np
import pandas as pd
from scipy.integrate import quad

from tests.support.value_reference import Chart


def subject_likelihood(fit, position):
    """The likelihood, and each spell's posterior over states."""
    data, problem = fit.data, fit.problem
    p = problem.parameters(fit.estimate.values)
    mine = data.subject == position
    events = list(zip(data.time[mine].tolist(), data.kind[mine].tolist(), strict=True))
    gaps = [(kind, a, b) for subject, kind, a, b in zip(*data.gaps, strict=True) if subject == position]
    start, end = data.start[position], data.end[position]
    stop_of = {data.types.index(a): data.types.index(b) for a, b in data.infusions.items()}
    start_of = {b: a for a, b in stop_of.items()}
    w = (data.covariates[position] - data.covariates.mean(0)) / data.covariates.std(0)
    effect = p.effect + (p.modifier @ w if p.modifier.size else 0)
    types, states = range(len(data.types)), range(problem.components)

    def last(kind, t):
        return max((s for s, k in events if k == kind and s < t), default=-math.inf)

    def running(kind, t):
        return kind in stop_of and last(kind, t) > last(stop_of[kind], t)

    def exposure(kind, t, earlier=0.0):
        latest = last(stop_of.get(kind, kind), t)
        if running(kind, t):
            return 1.0
        concentration = 0.0 if latest == -math.inf else math.exp(-p.fade[kind] * (t - earlier - latest))
        return p.plateau[kind] * concentration / (1 + (p.plateau[kind] - 1) * concentration)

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

    def rate(m, k, t, earlier=0.0):
        ratio = held(max(s for s in renewals if s < t))[m] if chart else 1.0
        return ratio * rate_but_for_levels(m, k, t, earlier)

    def visit(k, t):
        """Its values, and then each choice."""
        total, ratios = chart.density(t, k), np.exp(chart.log_ratio(t, t, before=t))
        for m in choices:
            odds = rate_but_for_levels(m, k, t) * ratios[m] * problem.value_scales.gap
            total *= (odds if (t, m) in events else 1) / (1 + odds)
        return total

    def rate_but_for_levels(m, k, t, earlier=0.0):
        """From the events before t, at a moment so much `earlier`."""
        if m in problem.structure.once and last(m, t) > -math.inf:
            return 0.0
        if running(m, t) or (m in start_of and not running(start_of[m], t)):
            return 0.0
        if any(kind == m and a < t <= b for kind, a, b in gaps):
            return 0.0
        excited = sum(p.excitation[k, m, n] * math.exp(-p.decay[n] * (t - earlier - s)) for s, n in events if s < t)
        pull = sum(effect[k, m, a] * exposure(a, t, earlier) for a in types if effect[k, m, a])
        return (p.baseline[k, m] + excited) * math.exp(pull + p.covariate[m] @ w + p.timed[m] @ time_basis(t))

    def event_rate(m, k, t):
        if not problem.tick:
            return rate(m, k, t)
        return quad(lambda earlier: rate(m, k, t, earlier), 0, problem.tick)[0] / problem.tick

    switching = problem.structure.switching
    inner = {"time": np.arange(start, end - 1e-9, problem.step)[1:], "event": [t for t, _ in events], "subject": []}
    edges = sorted({start, end, *(t for t in inner[switching] if start < t < end)})

    def emission(k, a, b):
        cuts = sorted({a, b, *(t for t in jumps if a < t < b)})
        area = sum(
            quad(lambda t: sum(rate(m, k, t) for m in types), u, v, epsabs=1e-11)[0]
            for u, v in itertools.pairwise(cuts)
        )
        rates = [event_rate(m, k, t) for t, m in events if a < t <= b and not (m in choices and t in visits)]
        return math.exp(-area) * math.prod(rates) * math.prod(visit(k, t) for t in visits if a < t <= b)

    def transition(i, j, t):
        if switching == "event":
            return p.initial[j]
        now = math.nextafter(t, math.inf)
        rates = [p.switch[i, g] * math.exp(sum(p.shift[i, g, a] * exposure(a, now) for a in types)) for g in states]
        if chart:
            rates = rates * np.exp(p.values.switch_link[i] @ chart.levels(t, t + 1e-6, before=now))
        stay = math.exp(-problem.step * sum(rates))
        return stay if i == j else (1 - stay) * rates[j] / sum(rates)

    emissions = [[emission(k, a, b) for k in states] for a, b in itertools.pairwise(edges)]
    moves = [[[transition(i, j, t) for j in states] for i in states] for t in edges[1:-1]]
    paths = {}
    for path in itertools.product(states, repeat=len(emissions)):
        weight = p.initial[path[0]] * math.prod(row[k] for row, k in zip(emissions, path, strict=True))
        paths[path] = weight * math.prod(move[i][j] for move, i, j in zip(moves, path, path[1:], strict=False))
    total = sum(paths.values())
    history = math.prod(chart.density(t, None) for t in visits if t <= start)
    return total * history, {path: weight / total for path, weight in paths.items()}


def log_likelihood(fit):
    return sum(math.log(subject_likelihood(fit, position)[0]) for position in range(fit.data.n_subjects))
