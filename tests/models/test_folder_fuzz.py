"""Whatever happens to a model folder, it either works or is refused with a message."""

import json
import os
import random
import resource
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch

import ardiff
from ardiff.core.errors import exit_on_user_error
from ardiff.core.files import hash_values
from ardiff.models.storage import load_model, save_model
from ardiff.training.checkpoints import load_checkpoint
from folders import Folder
from fuzzing import RUNS, damaged, mutated

RELEASED = Path(__file__).parents[1] / "released/ce92603/models"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """The released folders, which have format 1, and each of them saved again."""
    saved = tmp_path_factory.mktemp("saved")
    for folder in RELEASED.iterdir():
        save_model(saved / folder.name, *load_model(folder, torch.device("cpu")))
    return sorted(RELEASED.iterdir()) + sorted(saved.iterdir())


def write_settings(folder, settings):
    """With the checksum that they would have been saved with, so that it does not hide what follows it."""
    if isinstance(settings.get("checksums"), dict):
        rest = json.loads(json.dumps({k: v for k, v in settings.items() if k not in ("format", "checksums")}))
        settings["checksums"]["settings.json"] = hash_values(rest)
    (folder / "settings.json").write_text(json.dumps(settings))


def test_damaged_folders_give_only_messages(originals, tmp_path):
    outcomes = Counter()
    for seed in range(RUNS or 150):
        rng, folder = random.Random(seed), tmp_path / str(seed)
        shutil.copytree(rng.choice(originals), folder)
        file, way = rng.choice(sorted(folder.iterdir())), rng.random()
        if way < 0.6:
            write_settings(folder, mutated(json.loads((folder / "settings.json").read_bytes()), rng))
        elif way < 0.7:
            tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
            (folder / "tokenizer.json").write_text(json.dumps(mutated(tokenizer, rng)))
        elif way < 0.75:
            shutil.copyfile(rng.choice(sorted(rng.choice(originals).iterdir())), file)
        else:
            file.write_bytes(damaged(file.read_bytes(), rng))
        try:
            assert len(ardiff.load(folder, "cpu").generate(["der Hund sieht"], steps=1)) == 1
            outcomes["works"] += 1
        except ardiff.UserError:
            outcomes["refused"] += 1
        except BaseException as error:
            error.add_note(f"seed {seed}, in {folder}")
            raise
        shutil.rmtree(folder)
    assert outcomes["refused"] > outcomes["works"] > 0


@pytest.mark.parametrize(
    "file", ["weights.safetensors", "tokenizer.json", "settings.json", "step-0000000190.safetensors"]
)
def test_a_file_that_may_not_be_read_is_called_that_and_kept(tmp_path, monkeypatch, file):
    monkeypatch.chdir(shutil.copytree(RELEASED / "ardiff", tmp_path / "model"))
    shutil.copytree(RELEASED.parent / "checkpoint", ".", dirs_exist_ok=True)
    Path().chmod(0o777)
    Path(file).chmod(0)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may read anything
    try:
        with pytest.raises(SystemExit, match=f"{file}: Permission denied"), exit_on_user_error():
            load_checkpoint(Path())
            load_model(Path(), torch.device("cpu"))
    finally:
        os.seteuid(user)
    assert Path(file).exists()


MEASURED = """
import sys, ardiff
from pathlib import Path
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
for folder in sys.argv[1:]:
    try:
        ardiff.load(folder, "cpu")
    except ardiff.UserError as error:
        print(error)
print(Plan(Params.read(Path("params.yaml"))).blueprints["ardiff"].levels)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on memory is Linux's")
def test_vast_settings_are_refused_or_planned_within_a_gigabyte(originals, tmp_path):
    folders = []
    for original in (folder for folder in originals if folder.name in ("ardiff", "ardiff-plus", "cmlm")):
        settings = json.loads((original / "settings.json").read_bytes())
        wide = settings["network"] | {"width": 16_384, "decoder_layers": 8}
        for change in ({"target_length": 8192}, {"network": wide}):
            folders.append(shutil.copytree(original, tmp_path / str(len(folders))))
            write_settings(folders[-1], settings | change)
    demo = (Path(__file__).parents[2] / "params.yaml").read_text()
    (tmp_path / "params.yaml").write_text(demo.replace("target_length: 24", "target_length: 8192"))
    done = Folder(tmp_path).run(
        *(sys.executable, "-c", MEASURED, *folders),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
    )
    *refusals, levels = done.stdout.splitlines()
    assert len(refusals) == 12 and all("does not fit" in line for line in refusals)
    assert int(levels) == 2000 + 8192
