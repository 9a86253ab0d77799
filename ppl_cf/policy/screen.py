"""Which options a rule may advise: those that were really tried, and that do not kill."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.replay import Replay
from ppl_cf.counterfactual.rules import Rule
from ppl_cf.counterfactual.thresholds import Past
from ppl_cf.fitting.fit import Fit
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.hawkes.timeline import latest_before
from ppl_cf.policy.environment import Environment
from ppl_cf.policy.rewards import feared
from ppl_cf.simulator.decisions import Agent

SURE_OF_HARM = 0.95


def times_seen(fit: Fit[HawkesProblem], rules: Sequence[Rule], agent: Agent) -> np.ndarray:
    """[rule, state, option]: doses given in each state soon after the trigger, that is, within the longest delay.

    The window is at least four steps long, so that a rule with no delay can find support.
    """
    problem, timeline = fit.problem, fit.problem.timeline
    responsibility = problem.read(fit.centre).responsibility
    seen = np.zeros((len(rules), problem.components, agent.options.shape[1]))
    for index, rule in enumerate(rules):
        if isinstance(rule.when, Past):
            lag = rule.when.time_since_met(fit.data, timeline.subject, timeline.time)
        else:
            lag = timeline.time - latest_before(timeline, agent.when[index], or_tied=True)
        soon = timeline.inside & (lag <= max(rule.bounds[1], 4 * problem.step) * (1 + 1e-9))
        for column, kind in enumerate(agent.options[index]):
            seen[index, :, column] = responsibility[soon & (timeline.kind == kind) & (kind >= 0)].sum(0)
    return seen


def screen(
    environment: Environment,
    replay: Replay,
    rules: Sequence[Rule],
    agent: Agent,
    seen: np.ndarray,
    least: float,
    allow_harm: bool,
) -> tuple[Agent, pd.DataFrame]:
    """The agent without the options that are set aside, and a table of every option with the reason."""
    data, features = environment.data, agent.allowed.shape[1]
    seen = seen if features == seen.shape[1] else seen.sum(1, keepdims=True)
    fears = [] if allow_harm else feared(environment.reward, data)
    idle = np.zeros_like(agent.allowed)
    idle[..., 0] = True
    untreated = environment.outcomes(replay, agent._replace(allowed=idle)) if fears else None
    allowed, rows = agent.allowed.copy(), []
    for rule, feature, column in np.argwhere(agent.allowed):
        if column == 0:
            continue
        where, reason = (rule, feature, column), ""
        if seen[where] < least:
            reason = f"seen {seen[where]:.0f} times, fewer than {least:g}"
        elif untreated is not None:
            always = idle.copy()
            always[rule, feature] = np.arange(idle.shape[2]) == column
            _, counts, ran_away = environment.outcomes(replay, agent._replace(allowed=always))
            more = (counts - untreated[1])[~(ran_away | untreated[2])][:, np.flatnonzero(data.is_any(fears))].sum(1)
            if more.any() and (more[more != 0] > 0).mean() >= SURE_OF_HARM:
                reason = f"by the model it raises the risk of {' or '.join(fears)} by {100 * more.mean():.1f} points"
        allowed[where] = not reason
        state = feature if replay.plan.sees != "nothing" else "any"
        rows.append((str(rules[rule].when), state, data.types[agent.options[rule, column]], seen[where], reason))
    allowed[..., 0] |= ~allowed.any(-1)
    return agent._replace(allowed=allowed), pd.DataFrame(
        rows, columns=["when", "state", "treatment", "seen", "set_aside"]
    )
