"""Time the default two-state fit and NUTS beside the plain way of doing each, and check that the answers agree.

python benchmarks/plain.py [map | nuts]
"""

import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.infer import MCMC, NUTS
from scipy.optimize import minimize

import ppl_cf as cf
from ppl_cf.fitting.density import log_posterior
from ppl_cf.fitting.sampling import mixing
from ppl_cf.hawkes.features import NODES, WEIGHTS
from ppl_cf.hawkes.structure import step_probabilities
from ppl_cf.hawkes.terms import assemble
from ppl_cf.hawkes.timeline import FRESH, STEP, exposure_and_risk

MODEL = cf.Hawkes(states=2, trend=False, saturation=False)  # which the plain code below also has


def ward(subjects: int, seed: int = 0) -> Any:
    events = cf.simulate_ward(subjects, seed=seed)
    return cf.read_events(events, outcomes=["crisis"], treatments=["low", "high", "inert"], end=72.0)


def padded_rows(problem: Any) -> list[np.ndarray]:
    """Columns [subject, row, ...], with every subject as long as the longest."""
    timeline = problem.timeline
    since, at_risk = exposure_and_risk(timeline, problem.structure)
    hits = timeline.kind[:, None] == np.arange(problem.structure.types)
    place = timeline.subject, np.arange(len(timeline.time)) - timeline.first[timeline.subject]
    columns = []
    for column in (timeline.width, timeline.switch, hits, at_risk, np.where(np.isinf(since), -1, since)):
        columns.append(np.zeros((problem.data.n_subjects, place[1].max() + 1, *column.shape[1:]), column.dtype))
        columns[-1][place] = column
    return columns


def plain_model(structure: Any, priors: Any, records: Any) -> None:
    """The ward's likelihood as a forward filter, scanned over rows and mapped over subjects."""
    rows, step, decay, fade = records
    p = assemble(structure, {site: numpyro.sample(site, prior) for site, prior in priors.items()}, decay, fade)
    drugs = np.array(structure.exposures)

    def advance(carry: Any, row: Any) -> Any:
        (count, belief), (width, switch, hit, at_risk, since) = carry, row
        elapsed = jnp.maximum(since - (1 - np.array([0, *NODES, 1]))[:, None] * width, 0)
        exposure = jnp.where(since >= 0, jnp.exp(-p.fade[drugs] * elapsed), 0)
        modulation = jnp.exp(p.effect[..., drugs] @ exposure.T)
        shares = WEIGHTS * jnp.exp(-p.decay[:, None] * width * NODES)
        integral = (count * -jnp.expm1(-p.decay * width) / p.decay)[:, None] * shares / shares.sum(1, keepdims=True)
        expected = (p.baseline[..., None] * width * WEIGHTS + p.excitation @ integral) * modulation[..., 1:-1]
        count = count * jnp.exp(-p.decay * width)
        rate = (p.baseline + p.excitation @ count) * modulation[..., -1]
        likely = jnp.where(hit & at_risk, rate, 1).prod(1) * jnp.exp(-expected.sum(2) @ at_risk)
        moves = step_probabilities(p.switch * jnp.exp(p.shift[..., drugs] @ exposure[0]), step, np.eye(2) > 0, axis=1)
        joint = jnp.where(switch == FRESH, p.initial, jnp.where(switch == STEP, belief @ moves, belief)) * likely
        return (count + hit, joint / joint.sum()), jnp.log(joint.sum())

    by_subject = jax.vmap(lambda own: jax.lax.scan(advance, (jnp.zeros(structure.types), p.initial), own)[1].sum())(
        rows
    )
    numpyro.factor("records", numpyro.deterministic("subject_log_likelihood", by_subject).sum())


def compare_map(subjects: int = 200) -> None:
    """The plain search gets one start to our four, and is stopped as soon as it is within 0.01 of our optimum."""
    data, times = ward(subjects), []
    for _ in range(2):
        began = time.perf_counter()
        fit = MODEL.fit(data)
        times.append(time.perf_counter() - began)
    problem, density, optimum = fit.problem, fit.density, fit.estimate.trace[-1]

    def stop_there(intermediate_result: Any) -> None:
        if -intermediate_result.fun > optimum - 0.01:
            raise StopIteration

    with cf.precision():
        bound = jax.device_put((density.priors, (padded_rows(problem), problem.step, problem.decay, problem.fade)))
        loss = jax.jit(
            jax.value_and_grad(lambda x, on: -log_posterior(plain_model, problem.structure, False, *on, x)[0])
        )
        assert abs(loss(density.point(fit.estimate.values), bound)[0] + optimum) < 1e-6
        start, began = density.point(problem.start(np.random.default_rng(0), 0)), time.perf_counter()
        found = minimize(loss, start, (bound,), jac=True, method="L-BFGS-B", callback=stop_there, options={"ftol": 0})
    plain = time.perf_counter() - began
    assert abs(found.fun + optimum) < 0.01
    ours = f"ours {times[1]:.3g} s (first call {times[0]:.3g} s)"
    print(
        f"MAP, {subjects} subjects: {ours}; plain {plain:.3g} s in {found.nfev} gradients, ratio {plain / times[1]:.1f}"
    )


def compare_nuts(seed: int, subjects: int = 100) -> None:
    """By processor time, compilation included, since NumPyro's one chain leaves the other cores idle."""
    jax.clear_caches()
    data, began = ward(subjects, seed), time.process_time()
    fit = MODEL.fit(data, method="nuts")
    ours, began = time.process_time() - began, time.process_time()
    with cf.precision():
        mcmc = MCMC(NUTS(MODEL.numpyro_model(data)), num_warmup=500, num_samples=1000, progress_bar=False)
        mcmc.run(jax.random.key(0))
        draws = {name: np.asarray(mcmc.get_samples(group_by_chain=True)[name]) for name in fit.priors}
    theirs, ess = time.process_time() - began, mixing(draws)[1]
    for name in ("half_life", "exposure_half_life"):  # which do not depend on how the states are numbered
        one, other = np.log(fit.draws.posterior[name]), np.log(draws[name])
        assert (np.abs(one.mean((0, 1)) - other.mean((0, 1))) < 4 * one.std((0, 1)) / np.sqrt(ess)).all()
    ratio = fit.mixing[1] / ours / (ess / theirs)
    figures = f"ours ESS {fit.mixing[1]:.0f} in {ours:.0f} s; NumPyro's ESS {ess:.0f} in {theirs:.0f} s"
    print(f"NUTS, ward {seed} of {subjects} subjects: {figures}, ratio {ratio:.1f}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] != ["nuts"]:
        compare_map()
    if sys.argv[1:] != ["map"]:
        for seed in range(3):
            compare_nuts(seed)
