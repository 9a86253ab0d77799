import math
from pathlib import Path

import pytest

import ppl_cf as cf
from ppl_cf.priors import describe_prior
from ppl_cf.study.document import read_document
from ppl_cf.study.run import prepare
from ppl_cf.study.spec import study_from

RULE = '[[rule]]\nwhen = "crisis"\ngive = ["drug", "nothing"]\ndelay = [0.1, 4]\n'
REWARD = "[reward]\nweights = { crisis = -1, death = -9 }\n"
WHATIF = '[[whatif]]\nwithhold = "drug"\n'


def read(path):
    return study_from(read_document(path), path)


def test_the_model_is_spelt_as_in_python(study):
    model = read(
        study("""
        [model]
        states = 3
        half_life = { drug = inf, crisis = 2 }
        pairs = { "crisis -> drug" = "nothing" }
        priors.log_rate_ratio = { distribution = "StudentT", df = 4, scale = 0.5 }
        priors.initial = { distribution = "Dirichlet", concentration = [1, 2, 3] }
        """)
    ).model
    assert (model.states, model.half_life) == (3, {"drug": math.inf, "crisis": 2})
    assert model.pairs == {("crisis", "drug"): "nothing"}
    assert describe_prior(model.priors["log_rate_ratio"]) == "StudentT(df=4, loc=0, scale=0.5)"
    assert model.priors["initial"].concentration.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ('withhold = ["drug", "rare"]', [cf.Withhold("drug"), cf.Withhold("rare")]),
        ('shift = "drug"\nby = -1\ndoses = "first"', [cf.Shift("drug", -1, "first")]),
        ('swap = "drug"\nnew = "rare"', [cf.Swap("drug", "rare")]),
        ('schedule = "drug"\ntimes = [1, 2.5]', [cf.Schedule("drug", [1, 2.5])]),
        ("as_observed = true", [cf.AsObserved()]),
        (
            'changes = [{ withhold = "rare" }, { follow = "rules" }]',
            [cf.Withhold("rare"), cf.Rule("crisis", ["drug", None], (0.1, 4))],
        ),
    ],
)
def test_every_intervention_can_be_spelt(study, text, changes):
    assert read(study(f"{RULE}{REWARD}[[whatif]]\n{text}")).whatifs[0].changes == changes


@pytest.mark.parametrize(
    ("text", "reward"),
    [
        ("weights = { death = -1 }", cf.EventCount({"death": -1})),
        ('kind = "good_share"\ngood = "drug"\nbad = ["crisis", "death"]', cf.GoodShare("drug", ["crisis", "death"])),
        ('kind = "squared_loss"\nweights = { death = 2 }', cf.SquaredLoss({"death": 2})),
        ('kind = "survival"', cf.SurvivalTime()),
    ],
)
def test_every_reward_can_be_spelt(study, text, reward):
    assert read(study(f"{RULE}[reward]\n{text}")).reward == reward


def test_one_seed_serves_every_step_and_rules_are_scored_against_practice(study):
    path = study(RULE + REWARD + WHATIF + "[fit]\nseed = 2\n")
    path.write_text("seed = 7\n" + path.read_text(), encoding="utf-8-sig", newline="\r\n")
    found = read(path)
    assert (found.fit.seed, found.optimize.seed, found.whatifs[0].keywords) == (2, 7, {"seed": 7})
    assert found.evaluate == {"against": ["practice"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[modle]", "Did you mean 'model'"),
        ("[model]\nstats = 2", r"\[model\]: Unknown key 'stats'. Did you mean 'states'"),
        ('[model]\nexcitation = "false"', "must be true or false"),
        ("[model]\nhalf_life = { crysis = 1 }", "Did you mean 'crisis'"),
        ('[model]\npairs = { crisis = "excite" }', "source -> target"),
        ('[model.priors]\nbaseline = { distribution = "Lognormal" }', "Did you mean 'LogNormal'"),
        ('[model.priors]\nbaseline = { distribution = "Normal" }', "cannot be negative"),
        ('[model.priors]\nbaseline = { distribution = "Gamma" }', "`concentration` is missing"),
        ('[model.priors]\nlog_rate_ratio = { distribution = "Normal", scale = -1 }', "invalid scale"),
        ('[model]\npriors = "flat"\n[fit]\nmethod = "nuts"', "proper priors"),
        ('[whatif]\nwithhold = "drug"', "two brackets"),
        (WHATIF + '[[whatif]]\nwithhold = "drgu"', r"\[\[whatif\]\] 2: .*Did you mean 'drug'"),
        ('[[whatif]]\nwithold = "drug"', "Did you mean 'withhold'"),
        (WHATIF + "by = 1", "Unknown key 'by'"),
        (WHATIF + 'shift = "rare"', "exactly one"),
        (WHATIF + 'among = "treatd"', "Did you mean 'treated'"),
        (WHATIF + "among = [9999]", "Unknown subject"),
        (WHATIF + 'coupling = "gumble"', "Did you mean 'gumbel'"),
        (WHATIF * 2, "Two what-ifs"),
        ('[[whatif]]\nshift = "drug"', "`by` is missing"),
        ('[[whatif]]\nas_observed = true\namong = "touched"', "No subject is touched"),
        (RULE, r"needs a \[reward\]"),
        (RULE + "[reward]\nweights = { crisis = -1 }", "no value to 'death'"),
        (RULE + '[reward]\nkind = "survival"\nalive = "crisis"', "Unknown terminal event"),
        (RULE + REWARD + '[optimize]\nothers = "held"', "Did you mean 'hold'"),
        (RULE + REWARD + '[evaluate]\nagainst = ["blnd"]', "Did you mean 'blind'"),
        ('[sensitivity]\nplacebo = "crisis"', "Unknown treatment"),
        (WHATIF + "[sweep]\nmodel.stats = [1, 2]", "Did you mean 'states'"),
        (WHATIF + "[sweep]\nmodel.states = [1, 0]", "model.states = 0"),
        (WHATIF + "[sweep]\nmodel.states = 2", "list of values"),
        (WHATIF + "seed = 99999999999999999999", r"\[\[whatif\]\] 1: `seed` is at most"),
        (
            '[model]\nstates = "auto"\npriors.initial = { distribution = "Dirichlet", concentration = [1, 2] }',
            r'\[model\]: `states = "auto"` tries',
        ),
        (
            '[model]\nstates = 1\npriors.log_rate_ratio = { distribution = "Normal", scale = [1, 1, 2, 2] }\n'
            '[sensitivity]\nplacebo = "drug"',
            r"\[sensitivity\]: The `placebo` like 'drug'.*'log_rate_ratio' has shape",
        ),
        ("[model]\nstep = 0,5", "not valid TOML"),
        ("[model]\nstep = 1e-9", r"\[model\]: .* grid cells .*`step` is 1e-09"),
        (WHATIF + "[sweep]\nmodel.step = [1, 1e-9]", "model.step = 1e-09.*grid cells"),
        (WHATIF + "[sweep]\nseed = [0]\nscheduler = 'no-such-scheme://'", "Cannot reach the Dask scheduler"),
        (RULE + REWARD + "[optimize]\nbatch = 1_000_000_000", r"\[optimize\]: .*`batch`"),
        (RULE + REWARD + "[model]\nstep = 5e-5", r"\[evaluate\]: .*grid cells"),
    ],
)
def test_mistakes_are_named_before_any_fit(study, text, message):
    with pytest.raises(cf.InputError, match=message):
        prepare(study(text))


def test_a_horizon_in_the_wrong_unit_is_named(study, tmp_path):
    data = '[data]\nevents = "few.csv"\noutcomes = ["crisis"]\nterminal = ["death"]\nend = 48.0\nhorizon = 2e9\n'
    (tmp_path / "few.csv").write_text("subject,time,event\n1,3,crisis\n1,9,death\n2,5,crisis\n")
    with pytest.raises(cf.InputError, match=r"\[data\]: .* grid cells .*`horizon` is 2e\+09"):
        prepare(study(data=data))


@pytest.mark.parametrize("leave_early", [range(30), range(0, 60, 2)], ids=["the treated", "anyone"])
def test_the_grid_to_the_horizon_counts_only_where_records_are_carried_on_to_it(study, tmp_path, leave_early):
    rows = [f"{subject},1,crisis" for subject in range(60)] + [f"{subject},0.5,drug" for subject in range(30)]
    (tmp_path / "few.csv").write_text("\n".join(["subject,time,event", *rows, "59,3,death"]))
    ends = [f"{subject},{(2 if subject in leave_early else 9) + subject % 7 / 10}" for subject in range(60)]
    (tmp_path / "ends.csv").write_text("\n".join(["subject,end", *ends]))
    roles = 'outcomes = ["crisis"]\nterminal = ["death"]\ntreatments = ["drug"]'
    path = study("[model]\nstep = 1", f'[data]\nevents = "few.csv"\nsubjects = "ends.csv"\nhorizon = 1e7\n{roles}')
    if leave_early == range(30):
        with pytest.raises(cf.InputError, match=r"600,000,000 grid cells .*`horizon`"):
            prepare(path)
    else:
        assert "60 subjects" in prepare(path).description


@pytest.mark.filterwarnings("ignore::ppl_cf.errors.DataWarning")
@pytest.mark.parametrize(
    ("rows", "text", "message"),
    [
        ("1,-1,crisis\n2,-2,drug", "start = 0.0", r"\[data\]: .*nothing to fit"),
        ("1,1,fall\n1,-1,crisis\n2,-2,drug", "start = 0.0\n" + RULE, r"\[\[rule\]\]: .*nothing to tune"),
        ("1,1,crisis\n1,2,drug", "[model]\nstates = 'auto'", r"\[model\]: `states.*two subjects or groups"),
        ("1,1,crisis\n1,2,drug", RULE, r"\[evaluate\]: .*two subjects or groups"),
        ("1,1,crisis\n1,2,drug\n2,3,fall", RULE, r"\[evaluate\]: In one half"),
        ("1,1,crisis\n2,9,drug", "[sensitivity]\nplacebo = 'drug'", r"\[sensitivity\]: .*too seldom"),
    ],
)
def test_records_that_a_step_would_refuse_are_refused_first(study, tmp_path, rows, text, message):
    (tmp_path / "few.csv").write_text(f"subject,time,event\n{rows}\n")
    outcomes = ["crisis", "fall"] if "fall" in rows else ["crisis"]
    data = f'[data]\nevents = "few.csv"\noutcomes = {outcomes}\ntreatments = ["drug"]\nend = 9.0'
    reward = "[reward]\nweights = { crisis = -1 }" if RULE in text else ""
    with pytest.raises(cf.InputError, match=message):
        prepare(study(text + reward, data=data))


def test_every_table_that_a_study_names_counts_as_its_input(study, events, tmp_path):
    (tmp_path / "other.csv").write_text(events)
    job = prepare(study(WHATIF + '[sweep]\n"data.events" = ["events.csv", "other.csv"]'))
    assert {path.name for path in job.inputs} == {"study.toml", "events.csv", "other.csv"}


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("models/ward*.toml")), ids=lambda path: path.name
)
def test_the_ready_made_studies_are_sound(path):
    assert "100 subjects" in prepare(path).description


def test_values_and_rules_on_them_can_be_spelt(study, tmp_path):
    (tmp_path / "values.csv").write_text("subject,time,map\n0,0,70\n0,0.01,60\n1,0,500\n1,0.01,81\n")
    text = """measurements = "values.csv"
        limits = { map = [20, 200] }
        [model]
        log_scale = ["map"]
        [[whatif]]
        rule = { when = { name = "map", below = 65, lasting = 0.5 }, give = "drug" }
        [[rule]]
        when = { name = "map", above = [70, 90] }
        give = "drug"
        [reward]
        weights = { death = -1 }
        time_past = [{ name = "map", below = 65, weight = -0.1 }]
        """
    with pytest.warns(cf.DataWarning, match="1 values of 'map' outside"):
        found = read(study(text))
    assert found.data.values["value"].tolist() == [70, 60, 81]
    assert found.whatifs[0].changes == [cf.Rule(cf.Below("map", 65, lasting=0.5), "drug")]
    assert found.rules == [cf.Rule(cf.Above("map", (70, 90)), "drug")]
    assert found.reward == cf.EventCount({"death": -1, cf.Below("map", 65): -0.1})
