"""How doses move the value. Sums over past doses are carried forward, so time is linear in a trace's length."""

from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax

from ppl_cf.arrays import Array, Arrays
from ppl_cf.gp.rows import Rows
from ppl_cf.gp.structure import Structure


def rise_and_fall(onset: Array, fade: Array, since: Array, xp: ModuleType = jnp) -> Array:
    """a / (a - b) (exp(-b d) - exp(-a d)), exact and smooth where a meets b."""
    slower = xp.where(onset > fade, fade, onset)
    apart = (onset + fade - 2 * slower) * since
    close = apart < 1e-4
    ratio = xp.where(close, 1 - apart / 2 + apart**2 / 6, -xp.expm1(-apart) / xp.where(close, 1, apart))
    return onset * since * xp.exp(-slower * since) * ratio


class Curves(NamedTuple):
    """The short-term plus long-term responses' parameters, each [curve, class, 1].

    Their state is [4, curve, class, lane]: the sums over past doses of exp(-a d), of the rise and fall, of exp(-r d),
    and of 1.
    """

    short_height: Array
    long_height: Array
    onset_rate: Array
    fade_rate: Array
    long_rate: Array

    @classmethod
    def of(cls, structure: Structure, values: Arrays) -> Curves:
        slots = structure.slots("curve")
        return cls(*(values[name][slots][..., None] if structure.curve else slots[..., None] for name in cls._fields))

    def at(self, since: Array, xp: ModuleType = jnp) -> Array:
        """The response to one dose."""
        short = rise_and_fall(self.onset_rate, self.fade_rate, since, xp)
        return self.short_height * short - self.long_height * xp.expm1(-self.long_rate * since)

    def at_rest(self, lanes: int) -> Array:
        return jnp.zeros((4, *self.onset_rate.shape[:2], lanes))

    def passage(self, gap: Array, continues: Array) -> Array:
        """What `advance` needs to cross a gap [..., lane], as [..., 5, curve, class, lane]."""
        gap = gap[..., None, None, :]
        kept = [jnp.exp(-rate * gap) for rate in (self.onset_rate, self.fade_rate, self.long_rate)]
        factors = [*kept, jnp.ones_like(kept[0]), rise_and_fall(self.onset_rate, self.fade_rate, gap)]
        return jnp.stack(factors, -4) * continues[..., None, None, None, :]

    @staticmethod
    def advance(state: Array, passage: Array) -> Array:
        return passage[:4] * state + jnp.array([0.0, 1, 0, 0])[:, None, None, None] * passage[4] * state[0]

    @staticmethod
    def dosed(state: Array, count: Array) -> Array:
        return state + jnp.array([1.0, 0, 1, 1])[:, None, None, None] * count

    def total(self, state: Array) -> Array:
        """[..., class, lane]."""
        _, short, pending, count = jnp.moveaxis(state, -4, 0)
        return (self.short_height * short + self.long_height * (count - pending)).sum(-3)


def box_total(structure: Structure, values: Arrays, on: Array) -> Any:
    """[..., class, lane], from whether each box is on, [..., box, class or 1, lane]."""
    slots = structure.slots("box")
    return sum(values["effect"][own, None] * on[..., index, :, :] for index, own in enumerate(slots))


def response(structure: Structure, values: Arrays, rows: Rows) -> Array:
    """The sum of all responses, [step, class, lane]."""
    steps, lanes = rows.gap.shape
    total = jnp.zeros((steps, structure.classes, lanes)) + box_total(structure, values, rows.boxes[:, :, None])
    if not structure.curve:
        return total
    curves = Curves.of(structure, values)

    def step(state: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        passage, count = row
        state = curves.advance(state, passage)
        return curves.dosed(state, count), state

    counts = rows.doses[:, structure.treatments("curve"), None]
    _, states = lax.scan(step, curves.at_rest(lanes), (curves.passage(rows.gap, rows.continues), counts))
    return total + curves.total(states)
