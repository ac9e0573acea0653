"""`ardiff score` and `ardiff mbr` as a user runs them."""

import json
import subprocess
import sys

import pytest
import sacrebleu

FILES = {
    "hyp": "The cat sat on the mat .\n\nA dog ran in the park today .\n",
    "ref": "the cat sat on a mat .\nBirds sing .\nA dog ran in the park .\n",
    "ref2": "\nBirds are singing .\n\n",
    "short": "one line\n",
    "empty": "",
    "pool": '{"candidates": ["x y", "猫 b\\nc d", "猫 b c e", "猫 b\\nc d"]}\n{"candidates": ["", ""]}\n',
}


@pytest.fixture
def ardiff(tmp_path, pytestconfig):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")

    def run(command, *python_options):
        arguments = [str(tmp_path / word) if word in FILES else word for word in command.split()]
        return subprocess.run(
            [sys.executable, *python_options, "-m", "ardiff", *arguments],
            cwd=pytestconfig.rootpath,
            capture_output=True,
            encoding="utf-8",
        )

    return run


def test_json_equals_sacrebleu(ardiff):
    result = json.loads(ardiff("score --hyp hyp --ref ref --ref ref2 --lowercase --json").stdout)
    references = [FILES["ref"].splitlines(), [None, "Birds are singing .", None]]
    expected = sacrebleu.corpus_bleu(FILES["hyp"].splitlines(), references, lowercase=True)
    assert result["metrics"]["bleu"] == pytest.approx(expected.score)
    assert "nrefs:var|case:lc" in result["signature"]
    assert result["intervals"]["bleu"][0] < expected.score < result["intervals"]["bleu"][1]


def test_rows_without_any_reference_are_left_out_and_counted(ardiff):
    done = ardiff("score --hyp ref --ref ref2")
    assert "no reference on 2 line(s), first line 1" in done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["bleu", "chrf", "signature"]
    expected = sacrebleu.corpus_chrf(["Birds sing ."], [["Birds are singing ."]]).score
    assert f"chrf      {expected:6.2f}" in done.stdout and "no-reference:left-out" in done.stdout


@pytest.mark.parametrize(("options", "output"), [("", "猫 b c d\n\n"), ("--k 2 --utility chrf", "x y\n\n")])
def test_each_winner_is_one_line(ardiff, options, output):
    assert ardiff(f"mbr pool {options}").stdout == output


@pytest.mark.parametrize(
    "command",
    ["mbr pool", "score --hyp hyp --ref ref --protocol cnndm", "score --hyp pool --protocol self-bleu"],
)
def test_no_command_imports_torch(ardiff, command):
    done = ardiff(command, "-X", "importtime")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "numpy" in imported
    assert not imported & {"torch", "mlflow", "dvc"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mbr pool --k 3", "pool, line 2: 3 candidates are needed, but the pool has 2"),
        ("mbr pool --k 10001", "--k must be from 1 to 10,000"),
        ("mbr pool --utility chf", "Did you mean 'chrf'?"),
        ("mbr hyp", "hyp, line 1: not valid JSON"),
        ("mbr empty", "empty holds no pools"),
        ("score --hyp hyp --ref short", "unequal line counts"),
        ("score --hyp empty --ref empty", "empty: there is no reference text"),
        ("score --hyp hyp", "Add --ref"),
        ("score --hyp hyp --ref ref --protocol rogue", "Did you mean 'rouge'?"),
        ("score --hyp hyp --ref ref --lang chinese", "not a language code"),
        ("score --hyp hyp --ref ref --drop-repeats", "--drop-repeats is for"),
        ("score --hyp hyp --ref ref --source ref", "Leave out --source"),
        ("score --hyp pool --ref ref --protocol self-bleu", "Leave out --ref"),
    ],
)
def test_a_mistake_gets_one_message_and_no_output(ardiff, command, message):
    done = ardiff(command)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
