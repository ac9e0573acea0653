"""Sources to answer: read as training reads them, and written back with their answers."""

import csv
import gzip
import io
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from ardiff.cli.output_file import OutputFile
from ardiff.core.errors import UserError
from ardiff.reading.inputs import read_inputs
from ardiff.reading.readers import read_examples

LETTER = 'Dear Al,\n\nthe "blue" van is here.\nBo'
WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.tsv": lambda frame, path: frame.to_csv(path, sep="\t"),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    "a.parquet": pd.DataFrame.to_parquet,
}


@pytest.fixture(autouse=True)
def _work_in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sources(name, content=None, source_column=None, target_column=None):
    if content is not None:
        Path(name).write_text(content)
    return read_inputs(Path(name), source_column, target_column).sources


def answer(given, wanted, *outputs):
    file = OutputFile(Path(wanted), Path(given), None, False)
    file.write(read_inputs(Path(given), None, None), outputs)
    return Path(wanted)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("columns", "target", "option"),
    [
        (["source"], "target", None),
        (["question", "context", "system"], "answer", None),
        (["input", "instruction"], "output", None),
        (["email"], "subject", "email"),
    ],
    ids=str,
)
def test_a_source_is_built_as_in_training_with_or_without_its_target(name, columns, target, option):
    texts = {column: [f"{column}: {LETTER}", "", f"Last {column}, at last."] for column in [*columns, target]}
    WRITERS[name](pd.DataFrame(texts), Path(name))
    options = (option, option and target)
    first, last = (e.source for e in read_examples([Path(name)], *options) if e.source)
    assert LETTER in first and sources(name, None, *options) == [first, "", last]
    assert sources(name, None, None, target) == [first, "", last]
    WRITERS[name](pd.DataFrame(texts)[columns], Path(name))
    assert sources(name) == sources(name, None, *options) == [first, "", last]


def chat(*turns, **beside):
    roles = zip(["user", "assistant"] * 2, turns, strict=False)
    return json.dumps(beside | {"messages": [{"role": role, "content": text} for role, text in roles]}) + "\n"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.jsonl", chat("a", "b", "c") + chat("a", "b", system="s") + chat(), ["a\nb\nc", "s\na", ""]),
        ("a.jsonl", '{"history": [{"role": "user", "content": "a"}], "query": "b"}', ["a\nb"]),
        ("a.jsonl", '{"id": 1, "translation": null}\n{"translation": {"de": "a"}}', ["", "a"]),
        ("a.json", '["a", "b"]', ["a", "b"]),
        ("a.csv", "text\nYes, we do.\n\nNo.\n\n", ["Yes, we do.", "", "No."]),
        ("a.csv", "It rains a lot.\nWe stay in.\n", ["It rains a lot.", "We stay in."]),
        ("a.csv", "id;body\n1;question\n2;b\n", ["question", "b"]),
        ("a.txt", "source\ttarget\na\tb\n", ["a"]),
        ("a.de-en", "a ||| b\n\nc ||| d\n", ["a", "", "c"]),
        ("unnamed", '{"source": "a"}\n', ["a"]),
        ("a.xlf", "<xliff><trans-unit><source>a</source></trans-unit></xliff>", ["a"]),
        ("a.tmx", '<tmx><tu><tuv lang="de"><seg>a</seg></tuv></tu></tmx>', ["a"]),
        ("a.xml", '<dataset><doc><src><seg id="1">a</seg></src></doc></dataset>', ["a"]),
        ("a.sgm", "<srcset><doc><seg id=1> a </seg></doc></srcset>", ["a"]),
        ("a.csv", "source\n", []),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_each_row_gives_one_source(name, content, expected):
    assert sources(name, content) == expected


@pytest.mark.parametrize(
    "first",
    ["text", "no, so", 'a\t"b', "[1, 2]", '["a", "b"]', '{"name": "Ann"}', "[[Page]] a", "<!doctype html>"],
)
def test_plain_text_is_one_source_a_line_whatever_it_holds(first):
    lines = [first, "", first, " a, b\tc"]
    assert sources("a.txt", "\n".join(lines)) == lines


def test_doubtful_columns_are_refused_with_remedies_that_work():
    with pytest.raises(UserError, match="--source-column 'Hund', and otherwise --source-column 1"):
        sources("a.csv", "Hund\nKatze\n")
    assert sources("a.csv", None, "Hund") == ["Katze"] and sources("a.csv", None, "1") == ["Hund", "Katze"]
    with pytest.raises(UserError, match="line 2: 'text' may be a header"):
        sources("a.csv", "Exported in May.\ntext\nIt rains.\n")
    assert sources("a.csv", None, "text") == ["It rains."]
    with pytest.raises(UserError, match="no source column among 'mail', 'kind'"):
        sources("a.csv", "mail,kind\nWhen?,question\nSoon.,note\n")
    assert sources("a.csv", None, "mail") == ["When?", "Soon."]


@pytest.mark.parametrize("name", ["b.csv", "b.tsv", "b.xlsx", "b.jsonl", "b.json", "b.parquet", "b.csv.gz"])
def test_rows_come_back_whole_with_a_new_column(name):
    given = {"id": ["007", "", "-5"], "source": [LETTER, "", "Zoë\r\nBo"], "Output": [" old", "", ""]}
    pd.DataFrame(given).to_csv("a.csv", index=False)
    path = answer("a.csv", name, "x, y", "", "z")
    as_text = {"dtype": str, "keep_default_na": False}
    readers = {
        ".tsv": lambda: pd.read_csv(path, sep="\t", **as_text),
        ".xlsx": lambda: pd.read_excel(path, **as_text).replace("_x000D_", "\r", regex=True),
        ".jsonl": lambda: pd.read_json(path, lines=True, dtype=False),
        ".json": lambda: pd.read_json(path, dtype=False),
        ".parquet": lambda: pd.read_parquet(path),
    }
    frame = readers.get(path.suffix, lambda: pd.read_csv(path, **as_text))()
    assert frame.to_dict("list") == given | {"output_2": ["x, y", "", "z"]}
    assert sources(name)[:2] == sources("a.csv")[:2]


def test_no_cell_is_a_formula_and_ardiff_reads_the_text_back():
    texts = ["=1+1", "+A1", "- milk", " @SUM(A1)"]
    Path("a.json").write_text(json.dumps(texts))
    for name, delimiter in (("b.csv", ","), ("b.tsv", "\t")):
        rows = csv.reader(io.StringIO(answer("a.json", name, *texts).read_text()), delimiter=delimiter)
        assert list(rows)[1:] == [[f"'{text}"] * 2 for text in texts]
        assert sources(name, None, "output") == [text.strip() for text in texts]
    sheet = openpyxl.load_workbook(answer("a.json", "b.xlsx", *texts)).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:] + sheet["B"][1:]] == [
        (text, "s") for text in texts * 2
    ]
    assert sources("a.csv", "source\n'-ing' ends it.\n") == ["'-ing' ends it."]


def test_a_table_may_replace_itself_and_keeps_its_layout_and_types():
    Path("a.csv").write_text("\ufeffMay\nn;n;source\n1;2;a\n")
    Path("a.csv").chmod(0o600)
    assert answer("a.csv", "a.csv", "x").read_text() == "\ufeffMay\nn;n;source;output\n1;2;a;x\n"
    assert Path("a.csv").stat().st_mode & 0o777 == 0o600
    assert json.loads(answer("a.csv", "b.jsonl", "y").read_text())["n.1"] == "2"
    record = '{"n": 1.50, "source": "a", "more": {"tags": [1, null, true]}'
    Path("a.jsonl").write_text(record + "}")
    assert answer("a.jsonl", "a.jsonl", "x").read_text() == record + ', "output": "x"}\n'
    table = pa.table(
        {"n": pa.array([1], pa.int8()), "translation": [{"de": "a"}], "t": [datetime(2020, 2, 1, 9)]}
    )
    parquet.write_table(table, "a.parquet")
    answer(answer("a.parquet", "b.xlsx", "x"), "c.xlsx", "y")
    assert list(openpyxl.load_workbook("c.xlsx").active.values)[1] == (
        1,
        "a",
        datetime(2020, 2, 1, 9),
        "x",
        "y",
    )
    assert parquet.read_table(answer("a.parquet", "a.parquet", "x")) == table.append_column("output", [["x"]])


@pytest.mark.parametrize(
    ("given", "wanted", "message"),
    [
        ("a.txt", "a.txt", "also read"),
        ("a.txt", "b.xlf", "not written"),
        ("a.txt", ".", "not an ordinary file"),
        ("a.txt", "b.xlsx", "cannot hold row 2"),
    ],
)
def test_a_file_that_cannot_be_written_is_refused_before_any_answer(given, wanted, message):
    Path(given).write_text("a" * 40_000)
    with pytest.raises(UserError, match=message):
        answer(given, wanted)
    assert [path.name for path in Path().iterdir()] == [given] and Path(given).stat().st_size == 40_000


def test_plain_text_is_answered_in_lines():
    Path("a.txt").write_text("a\n\n")
    assert gzip.decompress(answer("a.txt", "b.txt.gz", "=x", "").read_bytes()) == b"=x\n\n"


def test_an_e_mails_body_is_its_source_whichever_column_comes_first():
    assert sources("a.csv", "subject,body\nLunch,Shall we meet at noon?\n") == ["Shall we meet at noon?"]
