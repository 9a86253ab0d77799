"""Many rollouts in one compiled loop, their events written end to end."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ppl_cf.compute import as_one_kernel
from ppl_cf.counterfactual.rollout import DONE, GOING, MOST_FOR_EACH_ROW, NO_ROOM, RUNAWAY, Rollout, Shape, Tracks
from ppl_cf.counterfactual.rules import Agent
from ppl_cf.hawkes.structure import Parameters

LANES = 1024


class Lanes(NamedTuple):
    """One entry for each rollout."""

    subject: Any
    draw: Any  # which of the parameters and state paths at hand
    luck: Any  # the key of the world's noise
    whim: Any  # the key of the rules' choices


class Output(NamedTuple):
    time: Any  # [event]
    kind: Any
    written: Any  # [lane] events so far, after each
    status: Any
    end: Any
    scores: Any  # the gradients of the log density of each lane's decisions; None without rules


# XLA would hand large reductions to a library that it cannot call from inside one kernel.
@partial(jax.jit, static_argnums=(0, 1), compiler_options={"xla_cpu_experimental_ynn_fusion_type": ""})
def run_lanes(
    shape: Shape,
    room: int,
    tracks: Tracks,
    draws: Parameters,
    paths: Any,
    agent: Agent | None,
    lanes: Lanes,
    count: Any,
) -> tuple[Any, Output]:
    """Run up to `count` lanes, stopping early at one for which a buffer is too small. Returns how many finished."""
    return as_one_kernel(partial(_run, shape, room), tracks, draws, paths, agent, lanes, count)


def _run(
    shape: Shape, room: int, tracks: Tracks, draws: Parameters, paths: Any, agent: Any, lanes: Lanes, count: Any
) -> tuple[Any, Output]:
    def one(carry: Any) -> Any:
        lane, written, _, out = carry
        subject, draw, *keys = (column[lane] for column in lanes)
        parameters = Parameters(*(column[draw] for column in draws))
        rollout = Rollout(shape, tracks, parameters, lambda row: paths[draw, row], agent, subject, keys)
        listed = tracks.listed_first[subject + 1] - tracks.listed_first[subject]
        most = written + listed + MOST_FOR_EACH_ROW * (rollout.last - rollout.first + 10).astype(jnp.int64)

        def turn(carry: Any) -> Any:
            now, at, times, kinds = carry
            now, kind = rollout.turn(now)
            status = jnp.where(at >= most, RUNAWAY, jnp.where(at >= room - 1, NO_ROOM, now.status))
            return now._replace(status=status), at + (kind >= 0), _put(times, at, now.time), _put(kinds, at, kind)

        begin = rollout.begin(), written, out.time, out.kind
        now, at, times, kinds = lax.while_loop(lambda carry: carry[0].status == GOING, turn, begin)
        at = jnp.where(now.status == DONE, at, written)
        scores = now.agenda and (now.agenda.by_logits, now.agenda.by_position)
        rest = jax.tree.map(lambda column, new: _put(column, lane, new), out[2:], (at, now.status, now.time, scores))
        finished = (now.status == DONE) | (now.status == RUNAWAY)
        return lane + finished, at, now.status == DONE, Output(times, kinds, *rest)

    scores = agent and tuple(jnp.zeros((LANES, *part.shape)) for part in (agent.logits, agent.position))
    counters = jnp.zeros(LANES, jnp.int64), jnp.zeros(LANES, jnp.int32), jnp.zeros(LANES)
    begin = jnp.int32(0), jnp.int64(0), True, Output(jnp.zeros(room), jnp.zeros(room, jnp.int8), *counters, scores)
    finished, _, _, out = lax.while_loop(lambda carry: (carry[0] < count) & carry[2], one, begin)
    return finished, out


def _put(column: Any, index: Any, value: Any) -> Any:
    # Not `.at[].set`: a scatter cannot be compiled into one kernel with its loop.
    return lax.dynamic_update_index_in_dim(column, value.astype(column.dtype), index, 0)
