"""A ward simulator that shares no code with the library. Stages switch in continuous time.

Every clock (each event type, and each direction of switching) thins its own fixed cloud of (time, height) points,
so a patient can be run again under other treatment with the same luck.
"""

import heapq
import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd


@dataclass
class Ward:
    rates: dict  # event -> baseline rate in each stage
    outcomes: tuple
    terminal: tuple = ()
    infusions: tuple = ()  # each has a clock "<name> stop" in `rates`
    switch: tuple = (0.04, 0.06)  # out of stage 0, and out of stage 1
    initial: float = 0.4  # chance of starting in stage 1
    children: dict = field(default_factory=dict)  # (source, target) -> expected children
    effects: dict = field(default_factory=dict)  # (drug, outcome) -> log rate ratio in each stage
    recovery: dict = field(default_factory=dict)  # drug -> log change in the rate out of stage 1
    half_life: float = 1.0
    exposure_half_life: float = 3.0
    frailty: float = 0.0  # spread of a lasting log multiplier on every event's rate
    gap_types: tuple = ()  # unrecorded for the last 3 hours of every 12, from a random phase
    hours: float = 72.0

    @property
    def treatments(self):
        stops = [f"{drug} stop" for drug in self.infusions]
        return [name for name in self.rates if name not in (*self.outcomes, *self.terminal, *stops)]

    def gaps_of(self, seed, patient):
        phase = np.random.default_rng([seed, patient, 99]).uniform(0, 12)
        spells = [(max(begin, 0), min(begin + 3, self.hours)) for begin in np.arange(phase - 12, self.hours, 12)]
        return [(begin, end) for begin, end in spells if begin < end] if self.gap_types else []

    def patient(self, seed, patient, *, off=(), until=math.inf, doses=()):
        """One record [(time, event)]. Clocks in `off` are silent up to `until`, and `doses` are forced."""
        rng = np.random.default_rng([seed, patient])
        stage = int(rng.random() < self.initial)
        frailty = math.exp(self.frailty * rng.normal() - self.frailty**2 / 2)
        gaps = self.gaps_of(seed, patient)
        decay, fade = math.log(2) / self.half_life, math.log(2) / self.exposure_half_life
        record, last, running = [], {}, set()
        counts = {source: 0.0 for source, _ in self.children}
        queue = [(time, -1.0, name) for time, name in doses]
        ceilings = {}

        def raise_ceiling(clock, needed, now):
            layer, top = ceilings.get(clock, (0, 0.0))
            while top < needed:
                cloud = np.random.default_rng([seed, patient, clocks.index(clock), layer])
                higher = max(2 * top, 0.25)
                for time, height in cloud.random((cloud.poisson(self.hours * (higher - top)), 2)).tolist():
                    if time * self.hours > now:
                        heapq.heappush(queue, (time * self.hours, top + height * (higher - top), clock))
                layer, top = layer + 1, higher
            ceilings[clock] = layer, top

        def rate(clock, now, worst=False):
            def pull(drug, size):
                level = 1.0 if drug in running else math.exp(-fade * (now - last[drug])) if drug in last else 0.0
                return max(size * level, 0) if worst else size * level

            if clock == "worsen":
                return self.switch[0] * (stage == 0)
            if clock == "recover":
                return self.switch[1] * (stage == 1) * math.exp(sum(pull(*item) for item in self.recovery.items()))
            if not worst and clock in self.gap_types and any(begin < now <= end for begin, end in gaps):
                return 0.0
            if not possible(clock) or (not worst and clock in off and now <= until):
                return 0.0
            excited = sum(size * decay * counts[source] for source, size in parents[clock])
            scale = math.exp(sum(pull(drug, sizes[stage]) for drug, sizes in drugs[clock]))
            return (self.rates[clock][stage] * frailty + excited) * scale

        def possible(name):
            return name[:-5] in running if name.endswith(" stop") else name not in running

        clocks = ["worsen", "recover", *self.rates]
        parents = {c: [(s, size) for (s, target), size in self.children.items() if target == c] for c in clocks}
        drugs = {c: [(d, sizes) for (d, target), sizes in self.effects.items() if target == c] for c in clocks}
        heapq.heapify(queue)
        now = 0.0
        for clock in clocks:
            raise_ceiling(clock, rate(clock, now, worst=True), now)
        while queue and queue[0][0] <= self.hours:
            time, height, name = heapq.heappop(queue)
            for source in counts:
                counts[source] *= math.exp(-decay * (time - now))
            now = time
            if not (possible(name) if height < 0 else height < rate(name, now)):
                continue
            if name in ("worsen", "recover"):
                stage = 1 - stage
            else:
                record.append((now, name))
                if name in self.terminal:
                    break
                if name in counts:
                    counts[name] += 1
                last[name.removesuffix(" stop")] = now
                running.discard(name.removesuffix(" stop"))
                if name in self.infusions:
                    running.add(name)
            for clock in clocks:
                raise_ceiling(clock, rate(clock, now, worst=True), now)
        return record

    def table(self, patients, seed, **options):
        rows = [(one, *row) for one in range(patients) for row in self.patient(seed, one, **options)]
        return pd.DataFrame(rows, columns=["subject", "time", "event"])

    def reading(self, patients, seed):
        """The keywords with which `read_events` reads `table`."""
        options = {
            "treatments": self.treatments,
            "outcomes": list(self.outcomes),
            "terminal": list(self.terminal),
            "infusions": list(self.infusions),
            "horizon": self.hours if self.terminal else None,
            "subjects": pd.DataFrame({"subject": range(patients), "end": self.hours}),
        }
        if self.gap_types:
            spells = [
                (one, name, *gap)
                for one in range(patients)
                for name in self.gap_types
                for gap in self.gaps_of(seed, one)
            ]
            options["gaps"] = pd.DataFrame(spells, columns=["subject", "event", "start", "stop"])
        return options

    def mean_counts(self, patients, seed, **options):
        counts = self.table(patients, seed, **options)["event"].value_counts()
        return counts.reindex(list(self.rates), fill_value=0) / patients

    def withheld(self, patients, seed, drug):
        """The true change in mean counts, had these patients not had the drug."""
        return self.mean_counts(patients, seed, off=[drug]) - self.mean_counts(patients, seed)

    def started_earlier(self, patients, seed, drug, hours):
        """The same, had each run of an infusion begun earlier. Whoever then outlives their record is dosed as usual."""
        events = []
        for one in range(patients):
            record, doses = self.patient(seed, one), []
            for time, event in record:
                if event == f"{drug} stop":
                    doses.append((time, event))
                elif event == drug and doses and doses[-1][0] >= time - hours:
                    doses.pop()
                elif event == drug:
                    doses.append((max(time - hours, 1e-9), event))
            until = record[-1][0] if record and record[-1][1] in self.terminal else self.hours
            events += [
                name for _, name in self.patient(seed, one, off=[drug, f"{drug} stop"], until=until, doses=doses)
            ]
        return pd.Series(events).value_counts() / patients - self.mean_counts(patients, seed)


# The hidden stage drives both crises and dosing. "low" works in stage 0, "high" in stage 1, and "inert" never.
STAGED = Ward(
    rates={"crisis": (0.15, 1.1), "low": (0.08, 0.12), "high": (0.03, 0.22), "inert": (0.02, 0.3)},
    outcomes=("crisis",),
    children={("crisis", "crisis"): 0.2, ("crisis", "low"): 0.08, ("crisis", "high"): 0.08},
    effects={("low", "crisis"): (-1.0, 0.0), ("high", "crisis"): (0.0, -1.0)},
)

# "cure" does nothing but speed recovery.
RECOVERY = Ward(
    rates={"crisis": (0.1, 1.0), "cure": (0.02, 0.2), "inert": (0.02, 0.3)},
    outcomes=("crisis",),
    switch=(0.04, 0.03),
    children={("crisis", "crisis"): 0.15, ("crisis", "cure"): 0.05},
    recovery={"cure": 1.6},
)

INTENSIVE_CARE = Ward(
    rates={
        "crisis": (0.15, 1.2),
        "death": (0.001, 0.02),
        "discharge": (0.015, 0.002),
        "drip": (0.02, 0.12),
        "drip stop": (0.3, 0.15),
    },
    outcomes=("crisis",),
    terminal=("death", "discharge"),
    infusions=("drip",),
    children={("crisis", "crisis"): 0.15, ("crisis", "drip"): 0.05},
    effects={("drip", "crisis"): (-0.8, -0.9), ("drip", "death"): (-0.5, -0.7)},
    exposure_half_life=1.0,
    gap_types=("crisis",),
)

# One drug, given more often in the worse stage and after a crisis: confounding that two states can hold.
CLEAN = Ward(
    rates={"crisis": (0.15, 1.0), "drug": (0.04, 0.2)},
    outcomes=("crisis",),
    children={("crisis", "crisis"): 0.2, ("crisis", "drug"): 0.05},
    effects={("drug", "crisis"): (-0.5, -0.5)},
    hours=48.0,
)
# In the worse stage the drug is given all the time.
NO_OVERLAP = replace(CLEAN, rates={"crisis": (0.15, 1.0), "drug": (0.005, 2.0)})
# Besides the stage, a lasting frailty multiplies both crises and dosing.
CONFOUNDED = replace(CLEAN, frailty=1.0)
