"""The textbook Gaussian process, with full matrices and loops, as the reference for the fast code."""

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from scipy.special import expit, logsumexp, softmax
from scipy.stats import multivariate_normal

from ppl_cf.api.gp_fit import GPFit
from ppl_cf.data.traces import read_traces
from ppl_cf.fitting.fit import Estimate
from ppl_cf.fitting.options import FitOptions
from ppl_cf.fitting.sampling import Draws, stack_values
from ppl_cf.gp.problem import GPProblem
from ppl_cf.gp.settings import POLYNOMIAL, Box


def awkward_traces(sizes=(1, 2, 9, 40, 17, 100, 6), transform=None):
    """Two drugs, given before, at, between and after measurements, and one dose twice."""
    rng = np.random.default_rng(0)
    measurements, doses = [], []
    for subject, size in enumerate(sizes):
        times = np.sort(rng.uniform(0, 10, size))
        measurements += [(subject, time, np.exp(0.5 * rng.normal())) for time in times]
        for name in ("a", "b"):
            doses += [(subject, time, name) for time in (*rng.uniform(-1, 11, 2), *times[rng.random(size) < 0.15])]
    return read_traces(
        pd.DataFrame(measurements, columns=["subject", "time", "value"]),
        pd.DataFrame([*doses, doses[-1]], columns=["subject", "time", "event"]),
        transform=transform,
    )


def with_draws(settings, data, count=2, **fixed):
    """A fit whose draws are arbitrary parameters, the first of which is its estimate."""
    problem = GPProblem.bind(settings, data)
    rows = [problem.start(np.random.default_rng(draw), 1) for draw in range(count)]
    for draw, values in enumerate(rows):
        if "share" in values:
            values["share"] = np.random.default_rng(draw).dirichlet(np.full(settings.classes, 5))
        values["noise_sd"] = values["noise_sd"] + 0.4  # so that no class is certain
        values |= {name: np.array(value, float) for name, value in fixed.items()}
    stacked = stack_values(rows, (1, count))
    options, estimate = FitOptions("given", chains=1, draws=count), Estimate(rows[0], "given", np.zeros(1), np.zeros(1))
    return GPFit(problem, options, estimate, Draws(stacked, stacked, {}, np.zeros((1, count, data.n_subjects)))), rows


class Dense:
    """One subject in one class. Parameters are found by their labels, as a user would find them."""

    def __init__(self, problem, values, data, subject, group):
        self.problem, self.settings, self.values, self.group = problem, problem.settings, values, group
        self.times, self.seen = data.time[data.subject == subject], data.value[data.subject == subject]
        own = data.doses[data.dose_subject == subject]
        self.doses = list(zip(own.time, own.event, strict=True))
        self.centred = self.settings.splines is None

    def parameter(self, name, member="all"):
        labels = self.problem.coords[self.problem.sites[name].dims[0]]
        return self.values[name][labels.index(member if member in labels else f"{member} in class {self.group}")]

    def response(self, times, doses):
        total = np.zeros(len(times))
        for name, shape in self.settings.response.items():
            since = times[:, None] - np.array([time for time, event in doses if event == name])
            if isinstance(shape, Box):
                total += self.parameter("effect", name) * ((since > 0) & (since <= shape.duration)).any(1)
            elif shape is not None:
                names = ("short_height", "long_height", "onset_rate", "fade_rate", "long_rate")
                (h1, h2, a, b, r), d = (self.parameter(site, name) for site in names), np.maximum(since, 0)
                total += (h1 * a / (a - b) * (np.exp(-b * d) - np.exp(-a * d)) + h2 * (1 - np.exp(-r * d))).sum(1)
        return total

    def mean(self, times, doses):
        if self.centred:
            return self.seen[0] + self.response(times, doses) - self.response(self.times[:1], doses)
        splines, start, end = self.settings.splines, self.problem.scales.start, self.problem.scales.end
        knots = start + (end - start) / (splines.count - splines.degree) * np.arange(-splines.degree, splines.count + 1)
        curve = BSpline(knots, self.values["mean"][self.group], splines.degree)
        return curve(np.clip(times, start, end)) + self.response(times, doses)

    def covariance(self, times):
        chosen, apart = self.settings.covariances, np.abs(times[:, None] - times)
        total, elapsed = self.parameter("noise_sd") ** 2 * np.eye(len(times)), times - self.times[0]
        if "matern" in chosen:
            u = np.sqrt(3) * apart / self.parameter("matern_length")
            total += self.parameter("matern_sd") ** 2 * (1 + u) * np.exp(-u)
        if "integrated_ou" in chosen:
            alpha = 1 / self.parameter("drift_time")
            nu_squared, fall = 2 * alpha * self.parameter("drift_sd") ** 2, np.exp(-alpha * elapsed)
            inner = 2 * alpha * np.minimum.outer(elapsed, elapsed) + fall[:, None] + fall - 1 - np.exp(-alpha * apart)
            total += nu_squared / (2 * alpha**3) * inner
        if powers := [power for power, name in enumerate(POLYNOMIAL) if name in chosen]:
            correlation = np.eye(3)
            if len(powers) > 1:
                p, q, r = np.append(np.tanh(self.parameter("polynomial_correlation_z")), [0, 0])[:3]
                last = r * np.sqrt((1 - p**2) * (1 - q**2)) + p * q
                correlation = np.array([[1, p, q], [p, 1, last], [q, last, 1]])
            clock = elapsed if self.centred else times - self.problem.scales.start
            terms = (clock[:, None] / self.problem.scales.length) ** powers * self.parameter("polynomial_sd")
            total += terms @ correlation[: len(powers), : len(powers)] @ terms.T
        return total

    def log_actions(self, now=np.inf):
        times, level = self.times, self.problem.scales.level
        rate = self.parameter("measurement_rate")
        total = max(len(times) - 2, 0) * np.log(rate) - rate * (times[-1] - times[0])
        for time, following in zip(times, [*times[1:], times[-1]], strict=True):
            recent = self.seen[(times >= time - self.settings.actions.window) & (times <= time)].mean() - level
            for name in self.settings.response:
                slope = self.parameter("dose_log_odds_slope", name)
                chance = expit(self.parameter("dose_log_odds", name) + slope * recent)
                total += (time < now) * np.log(chance if (time, name) in self.doses else 1 - chance)
                pace = self.parameter("dose_rate", name) * np.exp(self.parameter("dose_log_rate_slope", name) * recent)
                count = sum(event == name and time < when < following for when, event in self.doses)
                total += count * np.log(pace) - pace * (following - time)
        return total

    def log_joint(self, now=np.inf):
        times, seen = self.times[self.centred :], self.seen[self.centred :]
        total = np.log(self.values.get("share", [1])[self.group])
        if len(times):
            total += multivariate_normal(self.mean(times, self.doses), self.covariance(times)).logpdf(seen)
        return total + (self.log_actions(now) if self.settings.actions else 0)

    def predict(self, future, doses):
        """The joint mean and covariance of future values."""
        times, seen = np.append(self.times[self.centred :], future), self.seen[self.centred :]
        mean, covariance, known = self.mean(times, doses), self.covariance(times), len(seen)
        gain = np.linalg.solve(covariance[:known, :known], covariance[:known, known:]).T
        spread = covariance[known:, known:] - gain @ covariance[:known, known:]
        return mean[known:] + gain @ (seen - mean[:known]), spread


def in_each_class(problem, values, data, subject):
    return [Dense(problem, values, data, subject, group) for group in range(problem.components)]


def log_likelihood(problem, values, data, subject):
    return logsumexp([one.log_joint() for one in in_each_class(problem, values, data, subject)])


def class_weights(classes, now=np.inf):
    return softmax([one.log_joint(now) for one in classes])
