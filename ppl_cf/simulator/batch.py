"""The simulator's entry point: many rollouts in one compiled loop, their events written end to end."""

from typing import NamedTuple

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

from ppl_cf.hawkes.structure import Parameters
from ppl_cf.simulator.compiling import source_digest
from ppl_cf.simulator.decisions import Agent, Scores
from ppl_cf.simulator.inputs import Jobs, Setting, new_workspace, one_draw
from ppl_cf.simulator.intensity import Model
from ppl_cf.simulator.rollout import NO_ROOM, roll_out


class Output(NamedTuple):
    time: np.ndarray  # [event] a buffer
    kind: np.ndarray
    size: np.ndarray  # [job] how many of those are its own
    status: np.ndarray
    end: np.ndarray
    by_logits: np.ndarray  # [job, ...] as in `Scores`
    by_position: np.ndarray

    @classmethod
    def empty(cls, events: int, jobs: int, agent: Agent) -> Output:
        counters = np.zeros(jobs, np.int64), np.zeros(jobs, np.int64), np.zeros(jobs)
        scores = np.zeros((jobs, *agent.logits.shape)), np.zeros((jobs, *agent.position.shape))
        return cls(np.empty(events), np.empty(events, np.int8), *counters, *scores)


def _compile(digest: str) -> Dispatcher:
    @numba.njit(cache=True, nogil=True, error_model="numpy")
    def run_jobs(
        setting: Setting,
        draws: Parameters,
        time_ratios: np.ndarray,
        paths: np.ndarray,
        agent: Agent,
        jobs: Jobs,
        out: Output,
    ) -> int:
        """Run the jobs until the buffer is full, and return how many are finished."""
        _ = digest  # what a function closes over is part of its key in the cache
        work, written = new_workspace(setting, agent, draws.initial.shape[1]), 0
        for job in range(len(jobs.subject)):
            model = Model(
                one_draw(draws, jobs.draw[job]), setting.exciters, setting.exposures, time_ratios[jobs.draw[job]]
            )
            out.status[job], out.size[job], out.end[job] = roll_out(
                setting,
                model,
                paths[jobs.draw[job]],
                agent,
                jobs.subject[job],
                jobs.noise_key[job],
                jobs.choice_key[job],
                work,
                Scores(out.by_logits[job], out.by_position[job]),
                out.time[written:],
                out.kind[written:],
            )
            if out.status[job] == NO_ROOM:
                return job
            written += out.size[job]
        return len(jobs.subject)

    return run_jobs


run_jobs = _compile(source_digest())
