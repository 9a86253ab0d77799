"""Counterfactual Gaussian processes, as a user meets them."""

from ppl_cf.api.base import Method, UserModel
from ppl_cf.api.gp_fit import GPFit
from ppl_cf.data.traces import TraceData
from ppl_cf.fitting.options import FitOptions
from ppl_cf.gp.problem import GPProblem
from ppl_cf.gp.settings import GPSettings


class CounterfactualGP(GPSettings, UserModel):
    """A mixture of Gaussian processes for measured values, with additive responses to treatment.

    In class k, value(t) = mean_k(t) + responses to the doses strictly before t + a Gaussian process + noise.

    Parameters
    ----------
    classes : int
        The number of latent classes. Each subject belongs to one throughout.
    response : dict, optional
        For each treatment `Box(duration)`, `ShortLong()`, or None for no effect. By default all are `ShortLong()`.
    mean : "splines", Splines or "first"
        "first" centres each trace on its first value, which is then conditioned on, and counts time from it.
    covariance : list of str, optional
        Any of "matern", "integrated_ou", and the random terms "intercept", "slope" and "curvature". Noise is always
        added. By default "matern" with splines, and all the others with "first".
    covariance_by_class : bool, optional
        Whether each class has its own. By default only with "first".
    actions : Actions, optional
        To fit the timing of measurements and doses together with the values.
    priors : dict or "flat", optional
        NumPyro distributions by name, in the data's units (log units under a log transform).

    Examples
    --------
    >>> model = cf.CounterfactualGP(classes=3, response={"drug": cf.Box(2.0)})
    """

    def fit(
        self,
        traces: TraceData,
        *,
        method: Method = "map",
        seed: int = 0,
        starts: int | None = None,
        max_steps: int = 2000,
        chains: int | None = None,
        draws: int | None = None,
        warmup: int = 100,
        target_accept: float = 0.85,
        robust: bool = True,
        progress: bool | None = None,
    ) -> GPFit:
        """Fit the model to measured values.

        Parameters
        ----------
        traces : TraceData
            From `read_traces`.
        method, seed, starts, max_steps, chains, draws, warmup, target_accept, robust, progress
            As in `Hawkes.fit`, with classes for states.

        Examples
        --------
        >>> gp = cf.CounterfactualGP(classes=3, response={"drug": cf.Box(2.0)}).fit(traces, seed=0)
        """
        options = FitOptions(method, seed, starts, max_steps, chains, draws, warmup, target_accept, robust, progress)
        return GPFit.of(GPProblem.bind(self, traces), options)
