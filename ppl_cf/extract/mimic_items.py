"""MIMIC's item ids. Those under 220000 are CareVue's, found only in MIMIC-III; the rest are MetaVision's."""

SEPSIS_ICD9 = ("038", "99591", "99592", "78552")  # prefixes: septicaemia, sepsis, severe sepsis, septic shock
SEPSIS_ICD10 = ("A40", "A41", "R652")

DRUGS = {
    "norepinephrine": (30047, 30120, 221906),
    "vasopressin": (30051, 42273, 42802, 222315),
    "phenylephrine": (30127, 30128, 221749, 229630, 229631, 229632),
    "epinephrine": (30044, 30119, 30309, 221289, 229617),
    "dopamine": (30043, 30307, 221662),
    "dobutamine": (30042, 30306, 221653),
    "milrinone": (30125, 221986),
}
# CareVue let nurses name items of their own, numbered from 40000, so one thing has many spellings.
NAMED_BOLUSES = (  # of saline, Ringer's or Plasma-Lyte, or of "fluid"
    *(40423, 40850, 40865, 41237, 41322, 41356, 41371, 41380, 41392, 41427, 41428, 41467, 41490, 41491, 41526, 41695),
    *(41896, 42297, 42453, 42548, 42639, 42749, 42844, 43986, 44053, 44110, 44126, 44160, 44184, 44200, 44263, 44426),
    *(44431, 44439, 44440, 44491, 44521, 44633, 44741, 44815, 44894, 44983, 45073, 45079, 45480, 45989, 46314, 46400),
    46781,
)
FREE_WATER = (  # by a feeding tube
    *(30058, 40424, 40532, 40712, 40778, 40872, 40873, 41416, 41430, 41457, 41580, 41581, 41582, 41619, 41721, 41743),
    *(41745, 41915, 41984, 42052, 42187, 42429, 42554, 42612, 42671, 43909, 43936, 43975, 44492, 44713, 44761, 45045),
    *(45154, 45168, 46169, 46501),
)
GIVEN_AT_ONCE = NAMED_BOLUSES + FREE_WATER
# Totals from theatre, recovery, the ward or the emergency room are left out: nothing says when they were given.
FLUIDS = {
    # Saline of up to 0.9%, Ringer's lactate and Plasma-Lyte, with or without dextrose
    "crystalloid": (
        *(30015, 30018, 30020, 30021, 30060, 30061, 30159, 30160, 30190, 30352, 30353),
        *(41913, 42383, 43406, 43819, 44031, 44102, 44367, 44430, 44442, 44902, 45137, 45155, 45856, 46090, 46300),
        *(46617, 46792, *NAMED_BOLUSES),
        *(225158, 225159, 225823, 225825, 225827, 225828, 225941),
    ),
    "colloid": (
        *(30008, 30009, 30181, 40548, 42832, 43237, 43353, 44203, 45403, 46564, 220862, 220864),  # albumin
        *(30012, 46313, 225174),  # hetastarch
        *(30011, 40033, 42731, 42944, 42975, 45410, 46336, 46729, 225795, 225796),  # dextran
    ),
    "water": (*FREE_WATER, 225797, 30065, 40702, 225944),  # the last three are infused
}
# MetaVision's orders for fluids in their own right. In the others, a fluid only carries a drug.
FLUID_ORDERS = ("02-Fluids (Crystalloids)", "03-IV Fluid Bolus", "04-Fluids (Colloids)", "14-Oral/Gastric Intake")

ARTERIAL_MEAN = (52, 6702, 220052, 225312)
CUFF_MEAN = (443, 456, 220181)
PULSE = (211, 220045)
LABORATORY = {"lactate": 50813, "creatinine": 50912}  # in blood
WEIGHT_KG = (762, 763, 224639, 226512)

BLADDER_URINE = (
    *(40055, 40069, 40094, 40405, 40428, 42507, 43053, 43175, 43462, 43519, 43537, 43966, 44706, 44925, 45927),
    *(226559, 226560, 226561, 226567),
)
# Nephrostomies, ureteral stents, conduits and suprapubic tubes. Each has a bag of its own.
DRAINED_URINE = (
    *(40056, 40057, 40096, 40473, 40651, 40715, 41177, 41184, 41839, 41868, 42700, 44676, 46732),
    *(226557, 226558, 226563, 226564, 226565, 226584),
)
URINE_NOT_MEASURED = (
    *(40085, 44752, 226713),  # incontinence
    *(40534, 40904, 41510, 42209, 45841, 46449, 226566, 227488, 227489),  # mixed with irrigant
    *(40061, 40065, 40288, 43987, 44132, 226627, 226631),  # passed in theatre or recovery
    # In angiography or the catheter laboratory
    *(40580, 40612, 40848, 40972, 40973, 41922, 42042, 42068, 42111, 42119, 42130, 42362, 42366, 42463, 42510, 42676),
    *(42810, 42859, 43685, 44253, 46177, 46180, 46456, 46748, 226632),
    # In the emergency room or on a ward
    *(41857, 42001, 42556, 42592, 42666, 42765, 42892, 43057, 43093, 43897, 43931, 44051, 44080, 44103, 44237, 44278),
    *(44313, 44325, 44481, 44506, 44684, 44824, 44834, 44837, 44911, 45415, 45804, 45991, 46532, 46578, 46658, 46727),
    46804,
)
