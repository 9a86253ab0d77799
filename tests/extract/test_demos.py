"""The open demo databases. The counts are those in docs/icu.md."""

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Left out .* not declared:ppl_cf.errors.DataWarning")


@pytest.mark.parametrize(
    ("demo", "subjects", "counts"),
    [
        ("eicu", 207, {"low_pressure": 946, "low_urine": 204, "death": 24, "discharge": 99, "norepinephrine": 50}),
        ("mimic3", 35, {"low_pressure": 227, "low_urine": 95, "death": 8, "discharge": 11, "norepinephrine": 31}),
        ("mimic4", 20, {"low_pressure": 208, "low_urine": 52, "death": 1, "discharge": 5, "norepinephrine": 30}),
    ],
    indirect=["demo"],
)
def test_a_demo_gives_a_study_whose_records_can_be_read(demo, subjects, counts):
    data, study = demo.data, demo.study
    assert data.n_subjects == subjects
    inside = demo.events[demo.events.time > demo.events.subject.map(demo.subjects.set_index("subject").start)]
    assert inside.event.value_counts()[list(counts)].to_dict() == counts
    assert (data.variables, data.outcomes) == (("map",), ("low_urine",))
    assert len(data.types) <= 12
    assert len(data.time) == demo.events.event.isin(data.types).sum()  # the reader had nothing to mend
    assert set(data.terminal) <= set(study["reward"]["weights"]) <= set(data.types)
    assert study["whatif"][0]["name"] == "norepinephrine an hour earlier"
    assert [rule["when"] for rule in study["rule"]] == ["low_urine", {"name": "map", "below": 65}]
