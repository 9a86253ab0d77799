"""Levels and the density of values the slow and obvious way: dense Gaussian conditioning, and sums over every dose."""

import math

import numpy as np
from scipy import stats


class Chart:
    """One subject's. `known(t)` is [variable], the part of the mean from covariates and time terms."""

    def __init__(self, fit, position, known):
        data, self.problem = fit.data, fit.problem
        self.p, self.scales, self.known = self.problem.parameters(fit.centre).values, self.problem.value_scales, known
        self.start, self.variables = data.start[position], range(len(data.variables))
        self.events = [
            (t, data.types[k]) for s, t, k in zip(data.subject, data.time, data.kind, strict=True) if s == position
        ]
        self.sizes = self.problem.amount_scales.relative(data.rows)[data.subject == position]
        self.seen = {}  # time -> variable -> (standard value, its log Jacobian)
        for subject, t, v, value in zip(*data.measurements, strict=True):
            if subject == position:
                logged = self.scales.logged[v]
                transformed = math.log(value + self.scales.offset[v]) if logged else value
                standard = (transformed - self.scales.centre[v]) / self.scales.spread[v]
                self.seen.setdefault(t, {})[v] = standard, -math.log(self.scales.spread[v]) - logged * transformed
        self.visits = sorted(self.seen)
        self.noise = self.p.noise.mean(0) + self.scales.rounding
        self.past, self.pulls, self.before = [[] for _ in self.variables], [], {}
        for t in self.visits:
            self._visit(t)

    def _visit(self, t):
        for v, (standard, _) in self.seen[t].items():
            mean, variance = self.deviation(v, t, by=t - 1e-12)
            residual = standard - self.mean(v, t, t, before=t)
            self.before[t, v] = residual - mean, variance
            df = self.p.df[v]
            surprise = (df + (residual - mean) ** 2 / (variance + self.noise[v])) / (df + 1)
            inflated = self.noise[v] * surprise ** self.p.robustness[v]
            self.past[v].append((t, residual - self._pulled(v, t), inflated))
        self.pulls.append((t, np.clip(self.p.cross @ [self.deviation(v, t, by=t)[0] for v in self.variables], -5, 5)))

    def _pulled(self, v, t):
        """The other variables' pull, constant from visit to visit, through the process's own decay."""
        total, ends, decay = 0.0, [*(s for s, _ in self.pulls[1:]), math.inf], self.p.process_decay[v]
        for (began, pull), ended in zip(self.pulls, ends, strict=False):
            if began < t:
                total += pull[v] * (math.exp(-decay * (t - min(ended, t))) - math.exp(-decay * (t - began)))
        return total

    def deviation(self, v, t, by):
        """Its mean and variance at t, given the values measured by then."""
        times, residuals, noises = np.array([row for row in self.past[v] if row[0] <= by]).reshape(-1, 3).T
        times, origin = np.append(times, t), min(self.start, *self.visits, math.inf)
        kernel = self.p.subject_variance[v] + self.p.drift_variance[v] * (np.minimum.outer(times, times) - origin)
        kernel += self.p.process_variance[v] * np.exp(-self.p.process_decay[v] * abs(times[:, None] - times))
        weights = np.linalg.solve(kernel[:-1, :-1] + np.diag(noises), kernel[:-1, -1])
        return self._pulled(v, t) + weights @ residuals, kernel[-1, -1] - weights @ kernel[:-1, -1]

    def mean(self, v, moment, t, before):
        total, data = self.p.mean.mean(0)[v] + self.known(t)[v], self.problem.data
        for heights, name in zip(self.p.response[v], data.treatments, strict=True):
            flow = 0.0
            for (s, event), size in zip(self.events, self.sizes, strict=True):
                fading = np.exp(-self.scales.response_decay * (moment - s))
                if s < before and event == name and name not in data.infusions:
                    total += heights @ fading * size
                elif s < before and event in (name, data.infusions.get(name), data.changes.get(name)):
                    step = (0 if event == data.infusions[name] else size) - flow
                    total, flow = total + heights @ (1 - fading) * step, flow + step
        return total

    def levels(self, moment, t, before):
        """As worked out at `moment`, with the time terms of t, and the events `before` some time."""
        levels = [self.mean(v, moment, t, before) + self.deviation(v, moment, by=moment)[0] for v in self.variables]
        return np.clip(levels, self.scales.lowest, self.scales.highest)

    def log_ratio(self, moment, t, before):
        """[type]"""
        charted = [0.0] * len(self.variables)
        for s in self.visits:
            for v, (standard, _) in self.seen[s].items() if s <= moment else ():
                charted[v] = standard
        total = 0.0
        for link, values in ((self.p.link, self.levels(moment, t, before)), (self.p.charted_link, charted)):
            for v, x in enumerate(values):
                total += link[:, v] @ [x, _hinge(self.scales.low_knot[v] - x), _hinge(x - self.scales.high_knot[v])]
        return total

    def density(self, t, state):
        """Of one visit's values. Before the start, `state` is None."""
        total, residuals = 0.0, {}
        for v, (_, log_jacobian) in self.seen[t].items():
            innovation, variance = self.before[t, v]
            shift, noise = 0.0, self.noise[v]
            if state is not None:
                shift, noise = (
                    self.p.mean[state, v] - self.p.mean.mean(0)[v],
                    self.p.noise[state, v] + self.scales.rounding[v],
                )
            weights = self.p.together[v, list(residuals)]
            scale = math.sqrt((variance + noise) / (1 + weights @ weights))
            location = shift + scale * (weights @ list(residuals.values()))
            residuals[v] = (innovation - location) / scale
            total += stats.t.logpdf(innovation, self.p.df[v], location, scale) + log_jacobian
        return math.exp(total)


def _hinge(x):
    return x if x > 0.5 else (x + 0.5) ** 2 / 2 if x > -0.5 else 0.0
