"""The likelihood the slow and obvious way: every state path enumerated, every integral taken numerically."""

import itertools
import math

import numpy as np
import pandas as pd
from scipy.integrate import quad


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
    types, states = range(len(data.types)), range(problem.components)

    def last(kind, t):
        return max((s for s, k in events if k == kind and s < t), default=-math.inf)

    def running(kind, t):
        return kind in stop_of and last(kind, t) > last(stop_of[kind], t)

    def exposure(kind, t, earlier=0.0):
        latest = last(stop_of.get(kind, kind), t)
        if running(kind, t):
            return 1.0
        return 0.0 if latest == -math.inf else math.exp(-p.fade[kind] * (t - earlier - latest))

    timed = {term.name: (term, fit.centre[term.name] @ term.basis.T) for term in problem.timed}

    def hour(t):
        moment = pd.Timestamp(data.origin[position], tz="UTC") + pd.Timedelta(hours=t - 1e-9)
        return moment.tz_convert(data.timezone).hour

    def time_terms(m, t):
        total = timed["daily"][1][m, hour(t)] if "daily" in timed else 0.0
        if "trend" in timed:
            term, curve = timed["trend"]
            total += curve[m, sum(edge < t - start - 1e-9 for edge in term.edges[1:-1])]
        return total

    def rate(m, k, t, earlier=0.0):
        """From the events before t, at a moment so much `earlier`."""
        if m in problem.structure.once and last(m, t) > -math.inf:
            return 0.0
        if running(m, t) or (m in start_of and not running(start_of[m], t)):
            return 0.0
        if any(kind == m and a < t <= b for kind, a, b in gaps):
            return 0.0
        excited = sum(p.excitation[k, m, n] * math.exp(-p.decay[n] * (t - earlier - s)) for s, n in events if s < t)
        pull = sum(p.effect[k, m, a] * exposure(a, t, earlier) for a in types if p.effect[k, m, a])
        return (p.baseline[k, m] + excited) * math.exp(pull + p.covariate[m] @ w + time_terms(m, t))

    def event_rate(m, k, t):
        if not problem.tick:
            return rate(m, k, t)
        return quad(lambda earlier: rate(m, k, t, earlier), 0, problem.tick)[0] / problem.tick

    switching = problem.structure.switching
    inner = {"time": np.arange(start, end - 1e-9, problem.step)[1:], "event": [t for t, _ in events], "subject": []}
    edges = sorted({start, end, *(t for t in inner[switching] if start < t < end)})
    jumps = {t for t, _ in events} | {t for _, a, b in gaps for t in (a, b)}
    if "trend" in timed:
        jumps |= set(start + timed["trend"][0].edges)
    if "daily" in timed:
        jumps |= set(np.arange(end + 1) - pd.Timestamp(data.origin[position]).minute / 60)

    def emission(k, a, b):
        cuts = sorted({a, b, *(t for t in jumps if a < t < b)})
        area = sum(
            quad(lambda t: sum(rate(m, k, t) for m in types), u, v, epsabs=1e-11)[0]
            for u, v in itertools.pairwise(cuts)
        )
        return math.exp(-area) * math.prod(event_rate(m, k, t) for t, m in events if a < t <= b)

    def transition(i, j, t):
        if switching == "event":
            return p.initial[j]
        now = math.nextafter(t, math.inf)
        rates = [p.switch[i, g] * math.exp(sum(p.shift[i, g, a] * exposure(a, now) for a in types)) for g in states]
        stay = math.exp(-problem.step * sum(rates))
        return stay if i == j else (1 - stay) * rates[j] / sum(rates)

    emissions = [[emission(k, a, b) for k in states] for a, b in itertools.pairwise(edges)]
    moves = [[[transition(i, j, t) for j in states] for i in states] for t in edges[1:-1]]
    paths = {}
    for path in itertools.product(states, repeat=len(emissions)):
        weight = p.initial[path[0]] * math.prod(row[k] for row, k in zip(emissions, path, strict=True))
        paths[path] = weight * math.prod(move[i][j] for move, i, j in zip(moves, path, path[1:], strict=False))
    total = sum(paths.values())
    return total, {path: weight / total for path, weight in paths.items()}


def log_likelihood(fit):
    return sum(math.log(subject_likelihood(fit, position)[0]) for position in range(fit.data.n_subjects))
