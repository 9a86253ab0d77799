import re
import tomllib

import pytest

from ppl_cf.data.describe import starter_study
from ppl_cf.data.events import read_events
from ppl_cf.errors import InputError

TABLE = 'Export\nPatient ID;Day;Type\n1;0,5;crisis\n1;2;"drug ""A"""\n2;1;crisis\n'


def proposed(path):
    study = tomllib.loads(starter_study(path))
    return study, read_events(study["data"].pop("events"), **study["data"])


def test_a_log_has_its_roles_guessed_and_waits_for_its_windows(write):
    text = starter_study(write(TABLE))
    assert re.search(r'2  "crisis"\n# +1  "drug \\"A\\""', text)
    settings = tomllib.loads(text)["data"]
    assert settings["columns"] == {"subject": "Patient ID", "time": "Day", "event": "Type"}
    assert settings["covariates"] == []
    path = settings.pop("events")
    with pytest.raises(InputError, match="when each subject's record ends"):
        read_events(path, **settings)
    data = read_events(path, **settings, end=5)
    assert data.counts().tolist() == [[1, 1], [1, 0]]


def test_every_suggestion_is_valid_once_uncommented(write):
    text = starter_study(write("subject,time,event\n1,2024-01-01,crisis\n"))
    study = tomllib.loads(re.sub(r"(?m)^# (?=\[|\w+ = )", "", text))
    assert set(study) == {"title", "seed", "data", "model", "contrast", "whatif", "rule", "reward"}
    assert {"start", "end", "horizon"} < set(study["data"])


def test_a_column_is_not_guessed_among_several(write):
    text = starter_study(write("subject,chart_time,store_time,event\n1,1,2,crisis\n"))
    assert "columns" not in tomllib.loads(text)["data"]
    assert "# columns.time =" in text


def test_start_stop_rows_need_no_window(write):
    text = starter_study(write("id,tstart,tstop,status\n1,0,2,1\n"))
    assert "start-stop rows" in text and "# end =" not in text
    assert tomllib.loads(text)["data"]["covariates"] == []


def test_no_outcome_is_guessed_in_a_log_where_any_event_could_be_the_treatment(write):
    roles = tomllib.loads(starter_study(write("subject,time,event\n1,1,fever\n1,2,aspirin\n1,3,Died\n")))["data"]
    assert (roles["treatments"], roles["outcomes"], roles["terminal"]) == ([], [], ["Died"])


def test_a_trial_with_three_arms_sets_one_against_the_control(write):
    rows = "id,time,status,arm,age,days_in_icu\n1,5,1,Placebo,50,1\n2,9,0,low,60,2\n3,7,1,high,70,3\n4,9,0,low,55,4\n"
    study, data = proposed(write(rows))
    assert (data.treatments, data.terminal, data.covariate_names) == (("high", "low"), ("status",), ("age",))
    first, second = [{"schedule": "high", "times": [0]}, {"withhold": ["low"]}], {"withhold": ["high", "low"]}
    assert study["contrast"] == [{"first": first, "second": second}]


def test_a_status_with_no_zero_is_left_to_the_user(write):
    text = starter_study(write("id,time,status\n1,5,1\n2,9,2\n"))
    assert "terminal = []" in text and "Still to mend" in text


def test_a_column_for_each_recurrence_is_found(write):
    _, data = proposed(write("id,futime,trt,r1,r2\n1,10,1,2,5\n2,10,0,3,\n3,10,0,,\n"))
    assert (data.types, data.counts()[:, 0].tolist(), data.end.tolist()) == (("r", "trt"), [2, 1, 0], [10] * 3)


def test_person_periods_are_found_with_their_changing_covariate(write):
    rows = [
        f"{who},{time},{(7 * who + 5 * time) % 11},{(who + time) % 2},{int(time == 3 and who < 2)}"
        for who in range(6)
        for time in range(4)
    ]
    study, data = proposed(write("\n".join(["id,t0,L1,A,Y", *rows])))
    assert (data.terminal, data.infusions, data.variables, data.horizon) == (("Y",), {"A": "A stop"}, ("L1",), 4)
    assert study["contrast"][0]["first"] == {"as_observed": True}


@pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning")
@pytest.mark.parametrize(
    ("file", "subjects", "types", "variables"),
    [
        ("heart/heart.csv", 103, ("event", "transplant", "transplant stop"), ()),
        ("gvhd/gvhd.csv", 137, ("gvhd", "rel", "pla", "dea"), ()),
        ("hfaction/hfactioncpx12.csv", 741, ("status 1", "status 2", "trt"), ()),
        ("readmission/readmission.csv", 403, ("event", "death", "Treated"), ()),
        ("cgd/cgd.csv", 128, ("status", "rIFN-g"), ()),
        ("pbc2/pbc2.csv", 312, ("dead", "D-penicil"), ("serBilir", "serChol", "albumin")),
        ("aids/aids.csv", 467, ("death", "ddI"), ("CD4",)),
    ],
)
def test_open_data_reads_as_proposed(public_data, file, subjects, types, variables):
    _, data = proposed(public_data(file))
    assert (data.n_subjects, data.types, data.variables) == (subjects, types, variables)


def test_start_stop_rows_may_have_only_a_column_for_death(write):
    _, data = proposed(write("id,start,stop,death,drug\n1,0,2,0,0\n1,2,9,1,1\n2,0,9,0,0\n"))
    assert (data.terminal, data.infusions) == (("death",), {"drug": "drug stop"})
