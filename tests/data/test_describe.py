import re
import tomllib

import pytest

from ppl_cf.data.describe import starter_study
from ppl_cf.data.events import read_events
from ppl_cf.errors import InputError

TABLE = 'Export\nPatient ID;Day;Type\n1;0,5;crisis\n1;2;"drug ""A"""\n2;1;crisis\n'


def test_a_starter_study_runs_only_once_the_roles_are_filled_in(write):
    text = starter_study(write(TABLE))
    assert re.search(r'2  "crisis"\n# +1  "drug \\"A\\""', text)
    settings = tomllib.loads(text)["data"]
    assert settings["columns"] == {"subject": "Patient ID", "time": "Day", "event": "Type"}
    assert settings["covariates"] == []
    path = settings.pop("events")
    with pytest.raises(InputError, match="Name at least one event"):
        read_events(path, **settings)
    data = read_events(path, **settings | {"outcomes": ["crisis"], "treatments": ['drug "A"'], "end": 5})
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
