"""What-ifs and policies as a user meets them: with their verdicts."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ppl_cf.counterfactual.whatif import WhatIf
from ppl_cf.diagnostics.verdict import Verdict
from ppl_cf.errors import FitWarning, InputError
from ppl_cf.policy.policy import TunedRules
from ppl_cf.policy.value import Value

if TYPE_CHECKING:
    from ppl_cf.api.hawkes_fit import HawkesFit


class Counterfactual(WhatIf):
    """What would have happened. Printing it leads with the verdict."""

    fit: HawkesFit

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the fitted records can answer this question, and the checks that say so."""
        return self.fit.verdict(self.plan.named, extends=self.plan.extends)

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        table.attrs["verdict"] = self.verdict.headline
        if self.verdict.reasons or self.verdict.thin:
            warnings.warn(self.verdict.headline, FitWarning, stacklevel=3)
        return super()._shown(table)

    def __repr__(self) -> str:
        from ppl_cf.report.wording import describe_whatif

        return describe_whatif(self)


class Policy(TunedRules):
    """Optimised rules. It holds no one's records, beyond a reference to its fit that is not saved."""

    fit: HawkesFit | None = None

    def evaluate(self, **keywords: Any) -> Value:
        """The cross-fitted value. See `HawkesFit.evaluate`."""
        if self.fit is None:
            raise InputError("A loaded policy has no records to be scored on. Use `fit.evaluate(policy)`.")
        return self.fit.evaluate(self, **keywords)
