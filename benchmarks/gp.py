"""Time the mixture of Gaussian processes: a whole fit, and its value and gradient beside tinygp and celerite2.

    python benchmarks/gp.py

The peers get equal-length traces as plain arrays, which suits them best. A peer that is not installed is left out.
"""

import importlib.util
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import ppl_cf as cf
from ppl_cf.fitting.density import Density
from ppl_cf.gp.problem import GPProblem
from ppl_cf.gp.rows import spline_basis

SHAPES = [(2000, 25), (200, 500)]


def tinygp_density(time, residual, sd, length, noise):
    from tinygp import GaussianProcess
    from tinygp.kernels import quasisep

    kernel = quasisep.Matern32(scale=length, sigma=sd)
    return GaussianProcess(kernel, time, diag=noise**2, assume_sorted=True).log_probability(residual)


def celerite2_density(time, residual, sd, length, noise):
    from celerite2.jax import GaussianProcess, terms

    process = GaussianProcess(terms.Matern32Term(sigma=sd, rho=length, eps=1e-5))
    process.compute(time, diag=jnp.full(len(time), noise**2), check_sorted=False)
    return process.log_likelihood(residual)


def peer_mixture(density: Callable, batched: bool) -> Callable:
    def total(values, time, basis, value):
        def of_subject(subject):
            time, basis, value = subject
            own = zip(values["mean"], values["matern_sd"], values["matern_length"], values["noise_sd"], strict=True)
            by_class = jnp.stack([density(time, value - basis @ mean, *covariance) for mean, *covariance in own])
            return jax.nn.logsumexp(by_class + jnp.log(values["share"]))

        subjects = time, basis, value
        return (jax.vmap(of_subject)(subjects) if batched else jax.lax.map(of_subject, subjects)).sum()

    return jax.jit(jax.value_and_grad(total))


def timed(function: Callable, *arguments) -> tuple[object, float, float]:
    """The result, the first call's seconds, and the least of 15 more."""
    seconds = []
    for _ in range(16):
        began = time.perf_counter()
        result = jax.block_until_ready(function(*arguments))
        seconds.append(time.perf_counter() - began)
    return result, seconds[0], min(seconds[1:])


def whole_fit() -> None:
    traces = cf.read_traces(*cf.simulate_traces(300)[:2])
    began = time.perf_counter()
    fit = cf.CounterfactualGP(classes=3, response={"drug": cf.Box(2.0)}).fit(traces, seed=0)
    fitted = time.perf_counter()
    fit.summary()
    print(f"300 traces, compilation included: fit {fitted - began:.2f} s; draws {time.perf_counter() - fitted:.2f} s")


def value_and_gradient(subjects: int, points: int) -> None:
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, 24, (subjects, points)))
    value = np.sin(times / 4 + rng.normal(size=(subjects, 1))) + rng.normal(0, 0.1, times.shape)
    table = pd.DataFrame({"subject": np.repeat(range(subjects), points), "time": times.ravel(), "value": value.ravel()})
    problem = GPProblem.bind(cf.CounterfactualGP(classes=3, covariance_by_class=True), cf.read_traces(table))
    density, values = Density(problem), problem.start(rng, 1)
    found, first, ours = timed(density, density.point(values))
    print(f"{subjects} x {points}: ppl_cf {1e3 * ours:.1f} ms (first call {first:.1f} s)")
    basis = spline_basis(problem.settings, problem.scales, times.ravel()).reshape(subjects, points, -1)
    for name, peer, batched in (("tinygp", tinygp_density, True), ("celerite2", celerite2_density, False)):
        if importlib.util.find_spec(name) is None:
            print(f"  {name} is not installed")
            continue
        with cf.precision():
            (total, _), first, theirs = timed(
                peer_mixture(peer, batched), *jax.device_put((values, times, basis, value))
            )
        error = abs(float(total) / found.by_subject.sum() - 1)
        if error > 1e-6:
            raise SystemExit(f"{name} disagrees: relative difference {error:.1e}")
        print(
            f"  {name} {1e3 * theirs:.1f} ms (first {first:.1f} s): {theirs / ours:.1f} times ours; differs {error:.0e}"
        )


if __name__ == "__main__":
    whole_fit()
    for shape in SHAPES:
        value_and_gradient(*shape)
