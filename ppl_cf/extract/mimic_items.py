"""MIMIC's item ids. Those under 220000 are CareVue's, found only in MIMIC-III; the rest are MetaVision's."""

SEPSIS_ICD9 = ("038", "99591", "99592", "78552")  # prefixes: septicaemia, sepsis, severe sepsis, septic shock
SEPSIS_ICD10 = ("A40", "A41", "R652")

DRUGS = {
    "norepinephrine": (30047, 30120, 221906),
    "vasopressin": (30051, 222315),
    "phenylephrine": (30127, 30128, 221749, 229630, 229631, 229632),
    "epinephrine": (30044, 30119, 30309, 221289, 229617),
    "dopamine": (30043, 30307, 221662),
    "dobutamine": (30042, 30306, 221653),
    "milrinone": (30125, 221986),
}
FLUIDS = {
    # Saline of 0.9% and 0.45% and Ringer's lactate, with or without dextrose
    "crystalloid": (
        *(30015, 30018, 30020, 30021, 30060, 30061, 30159, 30160, 30190, 30352, 30353),
        *(225158, 225159, 225823, 225825, 225827, 225828),
    ),
    # Albumin, hetastarch and dextran
    "colloid": (30008, 30009, 30011, 30012, 30181, 220862, 220864, 225174, 225795, 225796),
    # Free water, mostly by a feeding tube, and sterile water
    "water": (30058, 30065, 225797, 225944),
}
# MetaVision's orders for fluids in their own right. In the others, a fluid only carries a drug.
FLUID_ORDERS = ("02-Fluids (Crystalloids)", "03-IV Fluid Bolus", "04-Fluids (Colloids)", "14-Oral/Gastric Intake")

ARTERIAL_MEAN = (52, 6702, 220052, 225312)
CUFF_MEAN = (443, 456, 220181)
WEIGHT_KG = (762, 763, 224639, 226512)

URINE = (
    *(40055, 40056, 40057, 40069, 40094, 40096, 40405, 40428, 40473, 40651, 40715, 43175),
    *(41184, 44676),  # nephrostomies charted as drains
    *(226557, 226558, 226559, 226560, 226561, 226563, 226564, 226565, 226567, 226584),
)
# Incontinence, urine mixed with bladder irrigant, and urine passed in theatre or recovery
URINE_NOT_MEASURED = (40085, 40061, 226566, 226627, 226631, 226713, 227488, 227489)
