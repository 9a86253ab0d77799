"""The simulator's entry point: many rollouts in one compiled loop, their events written end to end."""

from typing import NamedTuple

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

from ppl_cf.simulator.compiling import NO_ALLOCATION, source_digest
from ppl_cf.simulator.decisions import Agent, Scores
from ppl_cf.simulator.draws import Draws, one_model
from ppl_cf.simulator.inputs import Jobs, Setting, Workspace
from ppl_cf.simulator.rollout import NO_ROOM, roll_out
from ppl_cf.simulator.visits import Charts, under_draw


class Output(NamedTuple):
    time: np.ndarray  # [event] a buffer
    kind: np.ndarray
    amount: np.ndarray  # empty if no treatment has any
    size: np.ndarray  # [job] how many of those are its own
    status: np.ndarray
    end: np.ndarray
    by_logits: np.ndarray  # [job, ...] as in `Scores`
    by_position: np.ndarray
    by_amount: np.ndarray
    by_slopes: np.ndarray

    @classmethod
    def empty(cls, events: int, jobs: int, agent: Agent, *, has_amounts: bool) -> Output:
        buffers = np.empty(events), np.empty(events, np.int8), np.empty(events if has_amounts else 0)
        counters = np.zeros(jobs, np.int64), np.zeros(jobs, np.int64), np.zeros(jobs)
        scores = (np.zeros((jobs, *one.shape)) for one in (agent.logits, agent.position, agent.amount, agent.slopes))
        return cls(*buffers, *counters, *scores)


def _compile(digest: str) -> Dispatcher:
    @numba.njit(cache=True, nogil=True, **NO_ALLOCATION)
    def run_jobs(
        setting: Setting,
        work: Workspace,
        blank: Charts | None,
        draws: Draws,
        agent: Agent,
        jobs: Jobs,
        thresholds: np.ndarray,
        out: Output,
        values: np.ndarray,
    ) -> int:
        """Run the jobs until the buffer is full, and return how many are finished.

        `thresholds` is [job, rule]. `values` has a row for each visit of each job in turn, or else none.
        """
        _ = digest  # what a function closes over is part of its key in the cache
        written, visited = 0, 0
        for job in range(len(jobs.subject)):
            draw, subject = jobs.draw[job], jobs.subject[job]
            model = one_model(draws, draw, setting.wiring, setting.amounts, setting.visit_gap)
            charts = None if blank is None else under_draw(blank, draws, draw)
            for rule in range(thresholds.shape[1]):
                work.watch.threshold[rule] = thresholds[job, rule]
            out.status[job], out.size[job], out.end[job] = roll_out(
                setting,
                model,
                charts,
                draws.paths[draw],
                draws.frailty[draw, subject],
                agent,
                subject,
                jobs.noise_key[job],
                jobs.choice_key[job],
                work,
                Scores(out.by_logits[job], out.by_position[job], out.by_amount[job], out.by_slopes[job]),
                out.time[written:],
                out.kind[written:],
                out.amount[written:],
                values[visited:],
            )
            if out.status[job] == NO_ROOM:
                return job
            written += out.size[job]
            if blank is not None:
                visited += blank.visits.first[subject + 1] - blank.visits.first[subject]
        return len(jobs.subject)

    return run_jobs


run_jobs = _compile(source_digest())
