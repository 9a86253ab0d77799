"""An honest value for rules: tuned on one half of the subjects, and scored on a separate fit to the other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ppl_cf.counterfactual.replay import Rollouts
from ppl_cf.counterfactual.rules import Rule, make_agent
from ppl_cf.data.totals import total_names
from ppl_cf.diagnostics.verdict import marked
from ppl_cf.digits import as_precise_as
from ppl_cf.errors import require_count, require_known
from ppl_cf.fitting.fit import INTERVAL, Fit
from ppl_cf.fitting.folds import assign_folds
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.limits import require_within
from ppl_cf.policy.environment import Environment
from ppl_cf.policy.optimise import MOST_SUBJECTS, OptimizeOptions, tune
from ppl_cf.policy.rewards import Reward
from ppl_cf.simulator.decisions import Agent

LEAST_SUBJECTS = 200  # simulated in each draw
RIVALS = {"practice": None, "blind": "nothing", "ceiling": "state"}


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    rewards: pd.DataFrame  # the mean reward per subject, by draw; columns "rules" and each rival
    counts: pd.DataFrame  # the mean events and doses per subject, by type; the same columns
    notes: tuple[str, ...]
    caveats: tuple[str, ...] = ()  # verdicts against the treatments

    def table(self) -> pd.DataFrame:
        """For each rival: its value, the rules' gain over it with a 90% interval, and the chance that they gain.

        Examples
        --------
        >>> gain = policy.evaluate(against=["practice"]).table().loc["practice", "gain"]
        """
        return marked(self.bare_table(), " ".join(self.caveats), objects=bool(self.caveats))

    def bare_table(self) -> pd.DataFrame:
        """The same without warnings, for a page that shows `caveats` itself."""
        rivals = self.rewards.drop(columns="rules")
        gain = rivals.rsub(self.rewards["rules"], axis=0)
        lower, upper = np.quantile(gain, INTERVAL, axis=0)
        columns = {"rules": self.rewards["rules"].mean(), "rival": rivals.mean(), "gain": gain.mean()}
        return pd.DataFrame({**columns, "lower": lower, "upper": upper, "probability": (gain > 0).mean()}).rename_axis(
            "against"
        )

    @property
    def beats_practice(self) -> bool:
        """Never where a verdict stands against the rules."""
        return not self.caveats and bool(self.bare_table().loc["practice", "lower"] > 0)

    @property
    def headline(self) -> str:
        row = self.bare_table().loc["practice"]
        lead = "The rules beat" if row["lower"] > 0 else "The rules are not shown to beat"
        if self.caveats:
            lead = f"The records cannot vouch for these rules. Taking the model at its word, {lead.lower()}"
        gain, lower, upper = (
            as_precise_as(row["upper"] - row["lower"], row[one]) for one in ("gain", "lower", "upper")
        )
        return (
            f"{lead} observed practice: a gain of {gain} in reward per subject (90% interval "
            f"{lower} to {upper}; a gain in {row['probability']:.0%} of draws)."
        )

    def __repr__(self) -> str:
        tables = (table.to_string(float_format="{:.3g}".format) for table in (self.bare_table(), self.counts))
        return "\n".join([self.headline, *self.caveats, *tables, *self.notes])


def cross_fit(
    fit: Fit[HawkesProblem],
    rules: Sequence[Rule],
    reward: Reward,
    options: OptimizeOptions,
    *,
    tuned: bool,
    against: Sequence[str],
    draws: int,
) -> Value:
    """Rules that are not `tuned` are followed as written."""
    require_count(draws, "draws", least=2)
    require_within("draws", draws, "Ask for fewer.")
    for name in against:
        require_known(name, RIVALS, "rival")
    entrants = {"rules": options.sees} | {name: RIVALS[name] for name in against if name != "practice"}
    halves = [fit, fit]
    if tuned or len(entrants) > 1:
        fold = assign_folds(fit.data.group, 2, options.seed)
        halves = [fit.refit(fit.data.take(np.flatnonzero(fold == half))) for half in (0, 1)]
    rewards, counts, sizes = [], [], []
    for half, (teacher, judge) in enumerate([halves, halves[::-1]][: 1 + (halves[0] is not fit)]):
        seed, size = options.seed + half, int(np.clip(judge.data.n_subjects, LEAST_SUBJECTS, MOST_SUBJECTS))
        data = judge.data.sample(size, seed, repeat=True)
        # New subjects are simulated. Replaying the real ones would fix their noise, and make the interval too narrow.
        environment = Environment(judge, data, reward, draws, seed, options.coupling, "respond", factual=False)
        scores = {"practice": environment.outcomes(environment.replay((), None), None)}
        for name, sees in entrants.items():
            agent: Agent = make_agent(rules, data)
            if tuned or name != "rules":
                own = replace(options, sees=str(sees), restarts=1, seed=seed)
                agent = tune(teacher, rules, reward, own, is_rival=name != "rules").agent
            scores[name] = environment.outcomes(environment.replay(rules, str(sees)), agent)
        means = pd.DataFrame({name: np.where(lost, np.nan, own.mean(1)) for name, (own, _, lost) in scores.items()})
        # Each half tunes the other's rules, so their errors go together. Pairing like with like allows for the worst.
        rewards.append(
            means.iloc[np.argsort(means["rules"].to_numpy() - means["practice"].to_numpy())].reset_index(drop=True)
        )
        counts.append(pd.DataFrame({name: score[1].mean(0) for name, score in scores.items()}, index=total_names(data)))
        sizes.append(judge.data.n_subjects / fit.data.n_subjects)
    notes = [doubt for one in dict.fromkeys([fit, *halves]) for doubt in one.doubts()]
    if tuned:
        notes.append("Each half of the subjects scored rules tuned on the other half, under a fit of its own.")
    if "ceiling" in entrants or options.sees == "state":
        notes.append("Rules that read the hidden state are a ceiling: no one can follow them.")
    pooled: pd.DataFrame = sum(size * table for size, table in zip(sizes, rewards, strict=True))
    if lost := draws - len(pooled.dropna()):
        notes.append(f"{lost} of {draws} draws ran away and are left out.")
    observed = reward.score(Rollouts.observed(fit.data), fit.data).mean()
    notes.append(
        f"The model puts practice at {pooled['practice'].mean():.3g}; in the records it came to {observed:.3g}."
    )
    doses: pd.DataFrame = sum(size * table for size, table in zip(sizes, counts, strict=True))
    return Value(pooled.dropna(), doses.rename_axis("event"), tuple(dict.fromkeys(notes)))
