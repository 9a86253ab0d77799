"""Patterns for eICU's free-text names. They are matched against lower-case text."""

SEPSIS = r"\|(sepsis|septic shock)(\||$)"  # a whole level of the path: not SIRS, nor septic arthritis

DRUGS = {
    "norepinephrine": r"nor[- ]?epi|levophed|noradrenalin|with levo\b|w/ levo\b|^levo( \(|$)",
    "vasopressin": r"vasopressin|pitressin",
    "phenylephrine": r"phenylephrine|neo[- ]?syn",
    "epinephrine": r"\bepineph|^epi \(|\badrenalin",
    "dopamine": r"dopamine",
}
UNIT = r"\(([^()]*)\)\s*$"  # of a rate, at the end of the drug's name
LOCAL_ANAESTHETIC = r"epidural|caine"  # often mixed with a trace of epinephrine
# Branches of the treatment list in which these drugs are infusions. Elsewhere epinephrine is injected or inhaled.
LISTED_INFUSION = r"\|(vasopressors|inotropic agent|hormonal therapy \(for varices\))\|"
UNNAMED_VASOPRESSOR = r"\|vasopressors$"

URINE_DRAIN = r"nephrost|neph\b|nephrouret|ureter|\bpcn\b|urostomy|ile(o|al) ?conduit|suprapubic"
URINE = (
    rf"urin|\buop?\b|foley|void|indwelling cath|ureth|(straight|strait|condome?|texas) *cath|{URINE_DRAIN}"
    r"|^incontinen(t|ce)$"
)
URINE_NOT_MEASURED = (
    r"\bcount|occurr|unmeasured|incont|\binc\b|diaper|\bbrp\b|mixed|number|#\s*of"  # counted, or guessed
    r"|irrig|\bcbi\b"  # mixed with irrigant
    r"|\bor\b|pacu|^sn "  # passed in theatre or recovery
    r"|total|\d ?[ap]m\b"  # a shift's sum, which may repeat its entries
)

COLLOID = r"albumin|hetastarch|hespan|hextend|dextran|volume expanders"
CRYSTALLOID = (
    r"\bnss?\b|\bns_|\blr\b|normal saline|0?\.9 ?%? *(ns|sodium chloride|nacl)|sodium chloride.*0\.9|ringer"
    r"|plasma-?lyte|normosol|^crystalloids?$|^i\.v\.$|^ivf$|^(iv |ivf |fluid |saline )?bolus"
)
CARRIER_OR_MAINTENANCE = (
    r"ivpb|flush|\d *(mg|mcg|g|units?)\b|meq|mmol|kcl|dextrose|\bd(5|10)|\.45|1/2|heparin|irrig|\(ns\)"
    r"|\bw/|\bwith\b|\bin (ns|normal|sodium|lactated|0?\.9)|for blood|carrier"
)
BOLUS = "bolus"
