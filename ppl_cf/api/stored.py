"""Loading: from the plain results that storage reads to the user's fits and policies."""

from dataclasses import replace

from ppl_cf.api.gp import CounterfactualGP
from ppl_cf.api.gp_fit import GPFit
from ppl_cf.api.hawkes import Hawkes
from ppl_cf.api.hawkes_fit import HawkesFit
from ppl_cf.api.results import Policy
from ppl_cf.gp.problem import GPProblem
from ppl_cf.hawkes.problem import HawkesProblem
from ppl_cf.policy.policy import TunedRules
from ppl_cf.storage.atomic import FilePath
from ppl_cf.storage.plain import keywords_of
from ppl_cf.storage.saving import read


def load(path: FilePath) -> HawkesFit | GPFit | Policy:
    """Read a saved fit or policy. Nothing in the file is run.

    Parameters
    ----------
    path : str or path-like
        A file that `fit.save` or `policy.save` wrote, in this release or an earlier one.

    Returns
    -------
    HawkesFit, GPFit or Policy
        Whichever was saved. `isinstance` tells a type checker which.

    Raises
    ------
    InputError
        If the file is missing, damaged, foreign or from a newer release.

    Examples
    --------
    >>> fit.save("fit.nc")
    >>> loaded = cf.load("fit.nc")
    """
    saved = read(path)
    if isinstance(saved, TunedRules):
        return replace(Policy(**keywords_of(saved)), problem=_with_users_model(saved.problem))
    problem, options, estimate, draws, state_choice = saved
    if isinstance(problem, GPProblem):
        problem = replace(problem, settings=CounterfactualGP(**keywords_of(problem.settings)))
        return GPFit(problem, options, estimate, draws)
    fit = HawkesFit(_with_users_model(problem), options, estimate, draws)
    fit.state_choice = state_choice
    return fit


def _with_users_model(problem: HawkesProblem) -> HawkesProblem:
    return replace(problem, settings=Hawkes(**keywords_of(problem.settings)))
