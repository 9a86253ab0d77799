"""Sessions of dialysis in MIMIC, from every table that shows it running. A catheter alone is no sign of that."""

import numpy as np
import pandas as pd

from ppl_cf.extract.mimic import ItemReader, hours_sql

PROCEDURES = (225441, 225802, 225803, 225805, 225809, 225955)  # haemodialysis, CRRT, CVVHD, peritoneal, CVVHDF, SCUF
CIRCUIT_INFUSIONS = (227525, 227536, 230044)  # calcium, potassium and heparin into a CRRT circuit
# Flows of dialysate, blood, replacement fluid and citrate, which are above zero only while a machine runs
FLOWS = (146, 224144, 224153, 224154, 228004, 228005, 228006)
# Fluid removed by haemodialysis or ultrafiltration, and peritoneal exchanges
CHARTED_VOLUMES = (224191, 225806, 225807, 226457, 226499)

CAREVUE_TYPE, CAREVUE_PROCEDURE = 152, 582  # the type is charted about hourly while dialysis runs
CAREVUE_STARTS = ("CAVH Start", "CVVHD Start", "Hemodialysis st")
CAREVUE_ENDS = ("CAVH D/C", "CVVHD D/C", "Hemodialysis end")
# Nurses named these items themselves, so each has many spellings.
CAREVUE_OUTPUTS = (
    *(40286, 43703, 44349, 44890, 46473, 46622),  # ultrafiltrate
    # Haemodialysis, or dialysis of no stated kind
    *(40386, 40425, 40426, 40507, 40613, 40624, 40690, 40745, 40881, 41016, 41034, 41112, 41250, 41374, 41417, 41500),
    *(41527, 41634, 41635, 41705, 41750, 41809, 41818, 41829, 41842, 41897, 42248, 42254, 42289, 42388, 42464, 42524),
    *(42536, 42868, 42928, 42972, 43016, 43019, 43052, 43098, 43115, 43687, 43941, 44027, 44085, 44097, 44193, 44199),
    *(44216, 44295, 44567, 44845, 44857, 44901, 44943, 45479, 45828, 46232, 46464, 46675, 46712, 46713, 46715, 46741),
    # Peritoneal
    *(40584, 40789, 40910, 41049, 41069, 41623, 41713, 42032, 43127, 43862, 44055, 44286, 44545, 44623, 44843, 44996),
    *(45144, 46178, 46230, 46394),
)
CAREVUE_INPUTS = (
    *(41077, 41122, 41220, 41555, 41662, 41774, 42234, 42931, 43689, 44270, 45097, 45732, 46305),  # haemodialysis
    # Dialysate, mostly peritoneal
    *(40585, 40788, 40907, 41063, 41147, 41307, 41354, 41429, 41460, 41620, 41711, 41787, 41791, 41792, 42452, 42456),
    *(42477, 42562, 43017, 43141, 43829, 43861, 43864, 44037, 44054, 44188, 44526, 44527, 44544, 44584, 44591, 44621),
    *(44698, 44822, 44900, 44994, 45143, 45426, 45427, 46165, 46262, 46538, 46685, 46693, 46720),
    # Infusions and flushes into a CRRT circuit
    *(44927, 44954, 45157, 45268, 45352, 45353, 46012, 46013, 46172, 46173, 46250, 46292, 46293, 46311, 46389, 46574),
    *(46681, 46769, 46773),
)

SAME_SESSION_HOURS = 4.0
SHIFT_HOURS = 12.0  # a session's volume may be charted as late as the end of the shift


def sessions(reader: ItemReader) -> pd.DataFrame:
    """Columns subject, time and stop. Signs of dialysis that overlap or nearly touch are one session.

    A session begins at its first sign. One that is known only by its volume is dated when that is charted: late, but
    never before the creatinine that prompted it.
    """
    under_way, afterwards = _signs(reader)
    spells = pd.concat(
        [
            *(rows.assign(reach=SAME_SESSION_HOURS) for rows in under_way),
            *(rows.assign(reach=SHIFT_HOURS) for rows in afterwards),
        ]
    ).sort_values(["subject", "time", "reach"], ignore_index=True)
    spells["stop"] = np.fmax(spells.stop, spells.time)
    busy_until = spells.groupby("subject").stop.cummax().groupby(spells.subject).shift()
    session = (~(spells.time <= busy_until + spells.reach)).cumsum()
    return spells.groupby(session).agg(subject=("subject", "first"), time=("time", "min"), stop=("stop", "max"))


def _signs(reader: ItemReader) -> tuple[list[pd.DataFrame], list[pd.DataFrame]]:
    """Rows charted while dialysis runs, and rows charted once it has run."""
    layout = reader.layout
    under_way = []
    for table, ids in ((layout.procedures, PROCEDURES), (layout.metavision_inputs, CIRCUIT_INFUSIONS)):
        fields = f"{hours_sql('endtime')} AS stop, statusdescription AS status"
        spells = reader.rows(table, "starttime", ids, "endtime statusdescription", fields)
        under_way.append(reader.not_rewritten(spells, table))

    charted = (*FLOWS, *CHARTED_VOLUMES, CAREVUE_TYPE, CAREVUE_PROCEDURE)
    chart = reader.observations(reader.chart, "valuenum", charted, text=layout.carevue_inputs is not None)
    under_way.append(chart[chart.item.isin(FLOWS) & (chart.value > 0)])
    afterwards = [chart[chart.item.isin(CHARTED_VOLUMES) & (chart.value > 0)]]
    if layout.carevue_inputs:
        is_procedure = chart.item == CAREVUE_PROCEDURE
        under_way.append(chart[(chart.item == CAREVUE_TYPE) | (is_procedure & chart.text.isin(CAREVUE_STARTS))])
        afterwards.append(chart[is_procedure & chart.text.isin(CAREVUE_ENDS)])
        outputs = reader.observations("outputevents", "value", CAREVUE_OUTPUTS)
        inputs = reader.observations(layout.carevue_inputs, "amount", CAREVUE_INPUTS)
        afterwards += [rows[rows.value.abs() > 0] for rows in (outputs, inputs)]  # a removal may be a negative input
    return under_way, afterwards
