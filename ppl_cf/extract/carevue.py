"""CareVue's inputs. A rate is charted when it is set, and an amount when it has run in."""

import pandas as pd

from ppl_cf.extract import mimic_items as items

USUAL_HOURS = 1.0  # between two amounts
BAG = 250.0  # mL: bags hold a whole number of these
SAME_RATE = 0.02  # as a share: a drip's amount is worked out from its rate, so it matches closely


def fluid_volumes(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that have an amount, with the `hours` over which it ran. `line` numbers the orders.

    An amount covers the time since its line's entry before. But boluses are charted on a line that stands idle between
    them, so whole bags which the line's running rate does not explain are taken to have run in within the hour.
    """
    rows = rows.sort_values("time")
    stops_before = rows.groupby(["subject", "line"]).stopped.cumsum() - rows.stopped
    rows = rows.assign(line=rows.groupby(["subject", "line", stops_before]).ngroup())[rows.amount.notna()]
    hours = rows.groupby("line").time.diff().fillna(USUAL_HOURS)
    rows = rows.assign(speed=rows.amount / hours, whole_bags=(rows.amount > 0) & (rows.amount.round() % BAG == 0))

    lines = rows.groupby("line")
    running = (lines.cumcount() == 1) & (lines.amount.shift() == 0)  # a drip is opened with an entry of nothing
    for step in (1, -1):
        beside, beside_is_bags = lines.speed.shift(step), lines.whole_bags.shift(step, fill_value=False)
        no_faster = rows.speed <= (1 + SAME_RATE) * beside
        no_slower = rows.speed >= (1 - SAME_RATE) * beside
        running |= no_faster & (no_slower | ~beside_is_bags)
    within_the_hour = (rows.whole_bags & ~running) | rows.item.isin(items.GIVEN_AT_ONCE + items.FLUIDS["colloid"])
    return rows.assign(value=rows.amount, hours=hours.mask(within_the_hour, hours.clip(upper=USUAL_HOURS)))


def drug_rates(rows: pd.DataFrame) -> pd.DataFrame:
    """Charted rates, a zero for each mark of a stop, and the amounts that show a drug to be running still.

    An unchanged rate need not be charted again. Only the sign of a value matters, so an amount can stand for a rate.
    """
    infusion = ["subject", "event"]
    rows = rows.assign(rate=rows.rate.mask(rows.stopped, 0.0), amount=rows.amount.where(rows.amount > 0))
    rows = rows.groupby([*infusion, "time"], as_index=False)[["rate", "amount"]].max()
    rows = rows.assign(set_at=rows.time.where(rows.rate.notna()), totalled_at=rows.time.where(rows.amount.notna()))
    latest = rows.groupby(infusion)[["rate", "set_at", "totalled_at"]].ffill()
    totalled_before = latest.totalled_at.groupby([rows.subject, rows.event]).shift()
    # The first amount after a stop is what ran in before it.
    remainder = (latest.rate == 0) & ~(totalled_before > latest.set_at)
    value = rows.rate.fillna(rows.amount.mask(remainder))
    return rows[[*infusion, "time"]].assign(value=value, site="CareVue").dropna(subset="value")
