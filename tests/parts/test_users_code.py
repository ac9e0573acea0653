"""Mistakes in a user's parts, and model folders that bring a user's code."""

import shutil
from pathlib import Path

import pytest

import ardiff
import guide
import tiny
from ardiff.core.parts import Choice
from ardiff.decoding.generator import Generator
from ardiff.models.architecture import Vocabulary
from ardiff.models.blueprints import build_model, make_blueprint
from ardiff.models.storage import save_model
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan

TOKENIZER = tiny.tokenizer()
POWER, STAIRS, DROPOUT = (
    "parts/schedules/power.py",
    "parts/timesteps/staircase.py",
    "parts/families/word_dropout.py",
)
# It writes the word in the file beside its helper, and leaves a mark when it is imported.
PARROT = {
    "parts/families/parrot.py": """
from pathlib import Path
from ardiff.models.interfaces import OwnLoop
from ardiff.families.transformer import Transformer
from ._word import WORD

Path("it ran").touch()

class Parrot(Transformer, OwnLoop):
    default_sampler = "own"

    def generate(self, encoded, noise, k, request):
        return noise.keys.new_tensor([WORD] * len(noise))
""",
    "parts/families/_word.py": """
from pathlib import Path
WORD = [int(token) for token in Path(__file__).with_name("word.txt").read_text().split()]
""",
}


@pytest.fixture
def enter(tmp_path, monkeypatch):
    def new_folder(name, files=None):
        (tmp_path / name).mkdir()
        guide.write(tmp_path / name, files or {})
        monkeypatch.chdir(tmp_path / name)

    return new_folder


def blueprint(family="ardiff", **parts):
    chosen = {key: Choice.model_validate(choice) for key, choice in parts.items()}
    return make_blueprint(tiny.architecture(family).model_copy(update=chosen), "params.yaml", "models", "new")


def edited(name, old, new):
    assert old in guide.FILES[name]
    return {name: guide.FILES[name].replace(old, new)}


SCHEDULE, TABLE = {"noise_schedule": "power"}, {"timestep_function": "staircase"}
FAMILY = {"family": "word-dropout"}
MISTAKES = [
    ({"parts/schedules/sqrt.py": guide.FILES[POWER]}, {}, r"sqrt\.py has the name of a built-in noise sch"),
    (guide.FILES, {"family": "word_dropout"}, r"models\.new\.family: .* Did you mean 'word-dropout'"),
    (guide.FILES, {"family": {"name": "word-dropout", "rat": 0.2}}, "Did you mean 'rate'"),
    (guide.FILES, {"noise_schedule": {"name": "power", "exponent": "3"}}, r"noise_schedule\.exponent: "),
    (guide.FILES, FAMILY | SCHEDULE, "the word-dropout family takes none"),
    ({POWER: guide.FILES[POWER] + "class Other(Power): ..."}, SCHEDULE, r"power\.py defines 2 subclasses"),
    (edited(POWER, "Power(Schedule)", "Power"), SCHEDULE, r"power\.py defines 0 subclasses of Schedule"),
    (edited(POWER, "def alpha_bar", "def alphas"), SCHEDULE, r"power\.py: Power lacks alpha_bar"),
    (edited(DROPOUT, "noise):", "noise)"), FAMILY, r"word_dropout\.py, line 10: SyntaxError"),
    (edited(POWER, "import torch", "import troch"), SCHEDULE, r"power\.py, line 2: ModuleNotFoundError"),
    (edited(POWER, "self.exponent", "exponent"), SCHEDULE, r"power\.py, line 10: NameError"),
    (edited(POWER, "1 - time", "time"), SCHEDULE, r"noise_schedule: alpha_bar is .* at timestep 1\. "),
    (edited(POWER, "/ (T + 1)", "/ T"), SCHEDULE, "alpha_bar is 0 at timestep 1999"),
    (edited(POWER, "(1, T + 1", "(1, T"), SCHEDULE, r"the shape \[1999\]\. Return 2000 values"),
    (edited(STAIRS, "T - 1)", "T)"), TABLE, "timestep_function: .* stay below 2000"),
    (edited(STAIRS, "- ahead", "+ ahead"), TABLE, "must start with a row of zeros"),
    (edited(STAIRS, "- ahead", "- ahead / 2"), TABLE, r"float64 .* Return integers \[levels, 10\]"),
]


@pytest.mark.parametrize(("files", "choices", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_in_a_part_is_named(enter, files, choices, message):
    enter("experiment", files)
    with pytest.raises(ardiff.UserError, match=message):
        blueprint(**choices)


@pytest.fixture
def parrot(enter, tmp_path):
    def save(word):
        """A model folder that has outlived its experiment. We end up in an empty folder."""
        (tokens,), _ = TOKENIZER.encode([word], 10)
        enter("experiment", PARROT | {"parts/families/word.txt": " ".join(map(str, tokens))})
        save_model(tmp_path / word, tiny.model("parrot", TOKENIZER.vocab_size), TOKENIZER)
        enter(f"away from {word}")
        (tmp_path / "experiment").rename(tmp_path / f"was {word}")
        return tmp_path / word

    return save


def test_a_folders_code_runs_only_with_trust(parrot):
    folder = parrot("Hund")
    with pytest.raises(ardiff.UserError, match=r"_word\.py.*parrot\.py.*--trust-code"):
        ardiff.load(folder, "cpu")
    assert not Path("it ran").exists()
    assert ardiff.load(folder, "cpu", trust_code=True).generate(["ja"]) == ["Hund"]
    assert Path("it ran").exists()


@pytest.mark.parametrize("file", ["parrot.py", "_word.py", "word.txt"])
def test_edited_code_is_refused_even_with_trust(parrot, file):
    folder = parrot("Hund")
    with (folder / "parts/families" / file).open("a") as code:
        code.write("\n7")
    with pytest.raises(ardiff.UserError, match=f"{file} fails its checksum"):
        ardiff.load(folder, "cpu", trust_code=True)
    assert not Path("it ran").exists()


def test_a_file_that_was_added_to_a_folders_code_is_refused(parrot):
    folder = parrot("ja")
    (folder / "parts/families/__init__.py").write_text("")
    with pytest.raises(ardiff.UserError, match=r"__init__.py was not saved with the model"):
        ardiff.load(folder, trust_code=True)


def test_a_model_that_replaces_another_in_its_folder_runs_its_own_code(parrot):
    first, second = parrot("ja"), parrot("er")
    assert ardiff.load(first, trust_code=True).generate(["x"]) == ["ja"]
    shutil.rmtree(first)
    assert ardiff.load(shutil.copytree(second, first), trust_code=True).generate(["x"]) == ["er"]


def test_an_imported_model_needs_its_very_code_in_the_experiment(parrot):
    folder, other = parrot("ja"), parrot("er")
    given = {
        "datasets": {"toy": {"corpus": {}}},
        "models": {"theirs": {"dataset": "toy", "imported": str(folder)}},
    }
    params = Params.parse(
        {"preset": "p", **given, "experiments": {"main": {"models": ["theirs"]}}}, "params.yaml"
    )
    shutil.copytree(other / "parts", "parts")
    with pytest.raises(ardiff.UserError, match=r"needs the code in .*word.txt"):
        Plan(params)
    shutil.copytree(folder / "parts", "parts", dirs_exist_ok=True)
    assert Plan(params).blueprints["theirs"].family.default_sampler == "own"


def test_two_models_in_one_process_each_keep_their_own_files_of_the_same_names(parrot):
    folders = [parrot("Hund"), parrot("Garten")]
    models = [ardiff.load(folder, "cpu", trust_code=True) for folder in [*folders, folders[0]]]
    assert [model.generate(["ja"]) for model in models] == [["Hund"], ["Garten"], ["Hund"]]


def test_a_users_schedule_and_timesteps_travel_as_tables_and_need_no_trust(enter, tmp_path):
    def texts(model):
        return Generator(model, TOKENIZER).generate(tiny.SENTENCES, steps=6)

    enter("experiment", guide.FILES)
    vocabulary = Vocabulary(size=TOKENIZER.vocab_size, start=1, end=2, mask=3)
    own, *halves = (
        tiny.sensitive(build_model(blueprint(**parts), vocabulary))
        for parts in (SCHEDULE | TABLE, SCHEDULE, TABLE)
    )
    save_model(tmp_path / "model", own, TOKENIZER)
    enter("elsewhere")
    shutil.rmtree(tmp_path / "experiment")
    loaded = ardiff.load(tmp_path / "model", "cpu").generate(tiny.SENTENCES, steps=6)
    assert loaded == texts(own) and loaded not in map(texts, halves)
