"""The paragraph that an author can paste into a paper."""

from ppl_cf.hawkes.terms import TERMS
from ppl_cf.report.results import EventFitResult
from ppl_cf.report.wording import listed
from ppl_cf.version import __version__


def methods_paragraph(fit: EventFitResult) -> str:
    data, structure = fit.problem.data, fit.problem.structure
    terms = [words for term in TERMS for words in term.allows_for(structure, data)]
    sentences = [
        f"We modelled the records of {data.n_subjects:,} subjects in continuous time, as a multivariate point process "
        f"(ppl_cf {__version__}).",
        f"A subject's rates could depend on treatment{', and on ' + listed(terms) if terms else ''}.",
        "We maximised the likelihood, and drew parameters around the maximum."
        if fit.problem.flat
        else "We drew parameters from their posterior, under the priors listed in the appendix.",
        "Intervals were widened wherever a cluster jackknife called for it." if fit.options.robust else "",
        "The estimand of a what-if is the mean outcome that these subjects would have had under the change, less "
        "the one that they had; we estimated it by abduction, action and prediction. That of a contrast is the "
        "difference in mean outcome between two strategies with nobody lost to follow-up; we estimated it by the "
        "g-formula.",
        "Both assume consistency, positivity, no unmeasured confounding, censoring that is not informative, and a "
        "correctly specified model.",
    ]
    return " ".join(filter(None, sentences))
