"""Infusions that a chart mentions before any rate is charted for them, or that never get a rate."""

import numpy as np
import pandas as pd

from ppl_cf.extract.charts import TIME_DECIMALS
from ppl_cf.extract.treatments import INFUSION


def runs_of_mentions(mentions: pd.DataFrame, rates: pd.DataFrame, valid_for: float) -> tuple[pd.DataFrame, pd.Series]:
    """The runs (subject, event, time, stop) that mentions vouch for, and when each subject's treatment is lost to view.

    A mention (subject, time, event) says that a drug is running, and never that it has stopped. It holds until the
    next mention or the drug's first rate. If neither comes within `valid_for`, nobody knows whether the drug still
    runs. Mentions after the first rate are ignored, since lists are copied forward long after a drug has stopped.

    A mention with no event names no drug. If it is the first sign of any, the treatment is unknown from then on.

    The time of loss depends on nothing after it, so censoring there selects no one by what happened next.
    """
    rates = rates[rates.value >= 0]
    first_rates = rates.groupby(INFUSION, as_index=False).time.min()
    named = mentions.dropna(subset="event").merge(first_rates, on=INFUSION, how="left", suffixes=("", "_of_rate"))
    named = named[~(named.time >= named.time_of_rate)].drop_duplicates().sort_values("time")
    following = named.groupby(INFUSION).time.shift(-1).fillna(named.time_of_rate)
    expiry = (named.time + valid_for).round(TIME_DECIMALS)
    runs = named[[*INFUSION, "time"]].assign(stop=np.fmin(following, expiry))
    lapsed = runs[~(following <= expiry)].groupby("subject").stop.min()

    first_sign = pd.concat([named, rates[rates.value > 0]]).groupby("subject").time.min()
    unnamed = mentions[mentions.event.isna() & ~(mentions.time >= mentions.subject.map(first_sign))]
    return runs, pd.concat([lapsed, unnamed.groupby("subject").time.min()]).groupby(level=0).min()
