"""The policy gradient, in a case small enough to differentiate by hand."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import ppl_cf as cf
from ppl_cf.counterfactual.rules import make_agent
from ppl_cf.policy.environment import Environment
from tests.support.models import on_events

ROLES = {"outcomes": ["alarm", "crisis"], "treatments": ["weak", "strong"]}
RATIOS, RATE, COST = {"weak": 2.0, "strong": 4.0}, 0.5, 0.3


def exact_value(logits, position, spread):
    """One alarm at time 1, and a dose 0 to 4 later that raises the rate of crises for good. None were observed."""
    delay = stats.truncnorm(-position / spread, (1 - position) / spread, 4 * position, 4 * spread)
    exposed = integrate.quad(lambda lag: delay.pdf(lag) * (9 - lag), 0, 4)[0]
    return special.softmax(logits) @ [0, *(-(ratio - 1) * RATE * exposed - COST for ratio in RATIOS.values())]


@pytest.mark.parametrize("position", [0.05, 0.5])
@pytest.mark.parametrize("plain", [False, True])
def test_the_gradient_matches_the_closed_form(position, plain):
    effects = {(drug, "crisis"): np.log(ratio) for drug, ratio in RATIOS.items()}
    parameters = {"baseline": {"alarm": 0.1, "crisis": RATE}, "log_rate_ratio": effects}
    fit = on_events([(1, "alarm")], parameters, roles=ROLES, half_life=np.inf)
    rules, logits, spread = [cf.Rule("alarm", [None, "weak", "strong"], (0, 4))], np.array([0.2, -0.3, 0.4]), 0.3
    reward = cf.EventCount({"crisis": -1, "weak": -COST, "strong": -COST})
    environment = Environment(fit, fit.data, reward, 1, 0, "separate", "respond")
    agent = make_agent(rules, fit.data)._replace(
        logits=logits[None, None], position=np.array([[position]]), spread=spread
    )
    value, terms, _ = environment.gradient(
        environment.replay(rules, "nothing"), agent, np.random.default_rng(0), 60_000, 4, plain=plain
    )

    def exact(nudge):
        return exact_value(logits + nudge[:3], position + nudge[3], spread)

    slopes = np.array([(exact(nudge) - exact(-nudge)) / 2e-5 for nudge in 1e-5 * np.eye(4)])
    estimates = np.hstack([part.reshape(len(part), -1) for part in terms[:2]])
    error = estimates.std(0) / np.sqrt(len(estimates))
    assert value == pytest.approx(exact(np.zeros(4)), rel=0.01)
    assert (abs(estimates.mean(0) - slopes) < 4 * error).all()
    assert (error < 0.05 * abs(slopes)).all()
