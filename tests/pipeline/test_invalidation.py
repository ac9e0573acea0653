"""Which jobs an edit reaches."""

import shutil

import pytest

from ardiff.core import code
from ardiff.core.code import files_reached, hash_code
from ardiff.core.commit import PIPELINE
from ardiff.pipeline.code_lists import CodeList
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan

SOURCE = '''"""What it is."""
import os  # why

def f(x):
    """One.

    Two é."""
    text = """a  # b

    c"""
    return f"{x}#{text}"
'''


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("# why", "# because", False),
        ("  # why", "", False),
        ('"""What it is."""\n', "", False),
        ("Two é.", "Two.\n\n    Three.", False),
        ("\ndef f", "\n\n# More.\ndef f", False),
        ("\n", "\r\n", False),
        ("import os", "import sys", True),
        ("a  # b", "a  # d", True),
        ("# b\n\n", "# b\n", True),
        ("}#{", "}##{", True),
    ],
)
def test_comments_docstrings_and_blank_lines_leave_a_hash_alone(tmp_path, old, new, matters):
    assert old in SOURCE
    (tmp_path / "a.py").write_bytes(SOURCE.encode())
    (tmp_path / "b.py").write_bytes(SOURCE.replace(old, new).encode())
    assert (hash_code(tmp_path / "a.py") != hash_code(tmp_path / "b.py")) == matters


MESSAGES = """
_HINT = "Try again."
def f(x, out):
    remedy = f"Lower {x}."
    kept = "a"
    if x > 3:
        raise UserError(f"{x} is too é large. {remedy}") from None
    warn("careful " + _HINT + kept)
    print("done", file=out)
    return kept
"""


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ('(f"{x} is too é large. {remedy}")', '(\n f"{remedy} Since {x:,}"  # why\n " is large."\n)', False),
        ('f"Lower {x}."', '(\n"Lower it, "\n"please."\n)', False),
        ("Try again.", "Once more.", False),
        ("careful", "mind", False),
        ("x > 3", "x > 4", True),
        ("UserError", "ValueError", True),
        ('"a"', '"b"', True),
        ("done", "finished", True),
    ],
)
def test_rewording_a_message_leaves_a_hash_alone(tmp_path, old, new, matters):
    assert old in MESSAGES
    (tmp_path / "a.py").write_bytes(MESSAGES.encode())
    (tmp_path / "b.py").write_bytes(MESSAGES.replace(old, new).encode())
    assert (hash_code(tmp_path / "a.py") != hash_code(tmp_path / "b.py")) == matters


def test_relative_and_late_imports_and_named_data_count_but_type_only_imports_do_not(tmp_path):
    files = {
        "parts/families/mine.py": "from . import _near\nif TYPE_CHECKING: import parts.typed\n'words.txt'",
        "parts/families/_near.py": "def later():\n    from ..far import thing\n    import numpy",
        "parts/families/words.txt": "",
        "parts/far.py": "'__pycache__'",
    }
    others = "parts/typed.py", "parts/families/unnamed.txt", "parts/__pycache__/far.pyc"
    for name, text in (files | dict.fromkeys(others, "")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert files_reached(["parts.families.mine"], tmp_path).keys() == files.keys()


@pytest.fixture(scope="module")
def lists():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(PIPELINE)
        plan = Plan(Params.read(code.ROOT / "tests/released/params.yaml"))
        return {name: job.code(name.partition("/")[0]).files for name, job in plan.jobs().items()}


@pytest.mark.parametrize(
    ("file", "jobs"),
    [
        ("families/ardiff.py", "train/ardiff train/genie decode/ardiff decode/genie"),
        ("families/cmlm.py", "train/cmlm decode/cmlm"),
        ("families/transformer.py", "train/transformer decode/transformer distil/ardiff-plus"),
        ("diffusion/schedules/sqrt.py", "train/ardiff train/genie train/ardiff-plus"),
        ("samplers/top_k.py", "decode/transformer"),
        ("reading/readers.py", "prepare/toy score"),  # an outside system's outputs may be a table
        ("mbr/utilities/bleu.py", "rerank"),
        ("metrics/protocols/bleu.py", "score"),
        ("metrics/protocols/xsum.py", ""),
        ("reporting/figures/curves.py", "report"),
        ("reporting/analysis/paper.csv", "report"),
        ("reporting/layout/templates/index.html.jinja", "report"),
        ("tracking/tracker.py", ""),
    ],
)
def test_a_file_is_in_the_lists_of_just_the_jobs_that_use_it(lists, file, jobs):
    assert (code.ROOT / "ardiff" / file).is_file()
    assert {job for job, files in lists.items() if f"ardiff/{file}" in files} == set(jobs.split())


def test_no_training_depends_on_reading_or_scoring_and_several_on_the_examples(lists):
    trainings = {file for job, files in lists.items() if job.startswith("train") for file in files}
    assert not [
        file
        for file in trainings
        if file.startswith(("ardiff/metrics", "ardiff/mbr", "ardiff/reading/lines"))
    ]
    assert all("ardiff/reading/examples.py" in lists[job] for job in ("train/cmlm", "decode/cmlm", "score"))


def test_a_runtime_setting_retrains_nothing_and_an_edited_loss_does(tmp_path, monkeypatch):
    shutil.copytree(code.ROOT / "ardiff", tmp_path / "ardiff", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.chdir(PIPELINE)
    monkeypatch.setattr(code, "ROOT", tmp_path)

    def digest_after(file, old, new):
        path = tmp_path / "ardiff" / file
        text = path.read_text("utf-8")
        assert old in text
        path.write_text(text.replace(old, new), "utf-8")
        return CodeList.of("train", ["ardiff.families.ardiff"]).digest

    before = CodeList.of("train", ["ardiff.families.ardiff"]).digest
    assert digest_after("pipeline/runtime.py", "    preview:", "    queue: str = ''\n    preview:") == before
    assert digest_after("models/storage.py", "Copy the whole model folder again.", "Fetch it anew.") == before
    assert digest_after("diffusion/losses.py", "error + prior", "error + 2 * prior") != before
