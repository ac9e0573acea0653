import csv
import gzip
import io
import json
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ardiff.core.errors import UserError

ROWS = [("Grüße, Welt", '"Hi," he said'), ("NA", "null"), ("007", '"quoted"'), ("a\u2028b\x85c\rd", "x; y")]
EXPECTED = [(source, [target]) for source, target in ROWS]
FRAME = pd.DataFrame(ROWS, columns=["source", "target"])
RECORDS = FRAME.to_dict("records")


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


TABLE = [("source", "target"), *ROWS]
CLEAN = {
    "a.csv": as_csv(TABLE),
    "semicolons.csv": "sep=;\n" + as_csv(TABLE, delimiter=";"),
    "titled.csv": "My data, exported\n,\n\n" + as_csv([(" Source ", "TARGET"), ROWS[0], ("", ""), *ROWS[1:]]),
    "joined.csv": as_csv(TABLE[:3]) + as_csv([TABLE[0], *TABLE[3:]]),
    "indexed.csv": FRAME.to_csv(lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC),
    "a.tsv": "".join("\t".join(row) + "\n" for row in TABLE),
    "all-quoted.tsv": as_csv(TABLE, delimiter="\t", quoting=csv.QUOTE_ALL),
    "a.jsonl": "".join(json.dumps(record, ensure_ascii=False) + "\n\n" for record in RECORDS),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "array.jsonl": json.dumps(RECORDS),
    "a.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "pairs.json": json.dumps(ROWS),
    "pandas.json": FRAME.to_json(),
    "by-id.json": FRAME.to_json(orient="index"),
    "columns.json": json.dumps(FRAME.to_dict("list")),
    "split.json": FRAME.to_json(orient="split"),
    "table.json": FRAME.to_json(orient="table"),
    "values.jsonl": FRAME.to_json(orient="values"),
    "header.json": json.dumps(TABLE),
    "header.jsonl": "\n".join(json.dumps([n or "id", b, a]) for n, (a, b) in enumerate(TABLE)),
    "bars.de-en": "".join(f"{source} ||| {target}\n" for source, target in ROWS),
    "no-suffix": "\n".join(map(json.dumps, RECORDS)),
}


@pytest.mark.parametrize("name", CLEAN)
def test_every_format_gives_the_same_examples_however_it_is_saved(show, name):
    text = CLEAN[name].replace("\r\n", "\n")
    assert show({name: text + "\n"}) == EXPECTED
    assert bool(show.said) == (name == "titled.csv")  # its title holds a comma, and so fills both columns
    assert show({name: text.rstrip("\n").encode("utf-8-sig")}) == EXPECTED
    assert (
        show({f"{name.upper()}.gz": gzip.compress(text.replace("\n", "\r\n").encode("utf-16"))}) == EXPECTED
    )


def test_parquet_plain_gzipped_and_cut(show):
    content = FRAME.to_parquet()
    assert show({"a.parquet": content}) == show({"a.parquet.gz": gzip.compress(content)}) == EXPECTED
    with pytest.raises(UserError, match=r"a\.parquet is cut"):
        show({"a.parquet": content[:-20]})


def test_parallel_text_keeps_blank_lines_and_takes_several_references(show):
    files = {"de": "eins\n\ndrei\n\n", "en1": "one\ntwo\n\n", "en2": "1\n\n\n"}
    assert show(files) == [("eins", ["one", "1"]), ("", ["two"]), ("drei", [""])]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"SRC ": "a", "trg": "b"}, ("a", ["b"])),
        ({"id": 1, "tgt": "b", "src": "a"}, ("a", ["b"])),
        ({"document": "a\nb", "summary": "c"}, ("a\nb", ["c"])),
        ({"source": "BBC", "Article": "a", "Highlights": "b"}, ("a", ["b"])),
        ({"translation": {"de": "a", "en": "b"}}, ("a", ["b"])),
        ({"concept_set": "ski#run", "scene": ["a", "b"], "reason": ["c"]}, ("run ski", ["a", "b"])),
        ({"concept_set_idx": 0, "concepts": ["ski", "run"], "target": "a"}, ("run ski", ["a"])),
        ({"source": "a", "references": ["b", "", "c"]}, ("a", ["b", "c"])),
        ({"source": "a", "ref1": "b", "ref_2": None, "ref 3": "c"}, ("a", ["b", "c"])),
    ],
)
def test_usual_columns(show, record, expected):
    assert show({"a.jsonl": json.dumps(record)}) == [expected]
    assert show({"a.parquet": pd.DataFrame([record]).to_parquet()}) == [expected]


def test_numbers_stay_as_written(show):
    assert show({"a.jsonl": '{"source": 1.50, "target": 1e3}'}) == [("1.50", ["1e3"])]


def test_a_translation_keeps_one_direction_and_an_option_turns_it(show):
    files = {"a.jsonl": '{"translation": {"de": "a", "en": "b"}}\n{"translation": {"en": "d", "de": "c"}}'}
    assert show(files) == [("a", ["b"]), ("c", ["d"])]
    assert show(files, "--source-column", "en") == [("b", ["a"]), ("d", ["c"])]


def test_other_columns_by_name_or_position(show):
    options = ["--source-column", "frage", "--target-column", "A,B"]
    assert show({"a.csv": "A,Frage,B\nx,y,z\n"}, *options) == [("y", ["x", "z"])]
    options = ["--source-column", "2", "--target-column", "1"]
    assert show({"a.tsv": 'a, b\t"c\nd, e\tf\n'}, *options) == [('"c', ["a, b"]), ("f", ["d, e"])]


def test_a_spreadsheets_escaping_of_a_tsv_cell_is_undone(show):
    assert show({"a.tsv": 'src\ttgt\n"say ""hi"""\t""\n'}) == [('say "hi"', ['""'])]


def test_returns_may_end_the_rows_and_line_feeds_break_a_cell(show):
    assert show({"a.csv": 'src,tgt\r"a\nb",c\rd,e'}) == [("a\nb", ["c"]), ("d", ["e"])]


def test_a_stray_return_in_an_unquoted_csv_cell_stays(show):
    assert show({"a.csv": "src,tgt\na\rb,c\n"}) == [("a\rb", ["c"])]


@given(st.lists(st.tuples(*[st.text('ab ,;"\n\té').map(lambda text: f"<{text}>")] * 2), min_size=1))
def test_whatever_the_csv_module_writes_is_read_back(show, rows):
    # Lines that each look like a whole row are surely one cell only under a quoted header.
    doubtful = any(re.search(r",\S.*\n|\n.*,\S", cell) for row in rows for cell in row)
    header = '"src","tgt"\n' if doubtful else "src,tgt\n"
    assert show({"a.csv": header + as_csv(rows)}) == [(a, [b]) for a, b in rows]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"src": "a", "tgt": "b"}\n\n{"src": "a"', "line 3, column 12: broken JSON"),
        ("a.json", '[\n{"src": "a", "tgt": "b"},\n{"src" 1}]', "line 3, column 8: broken JSON"),
        ("a.json", '[{"src": "a", "tgt": "b"},\n]', "broken JSON: .*comma"),
        ("a.jsonl", '# pairs\n{"src": "a", "tgt": "b"}', "line 1, column 1: broken JSON: a comment"),
        ("a.csv", "```csv\nsrc,tgt\na,b\n```\n", "line 4: the one cell '```'"),
        ("a.xml", "", "holds no examples"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.jsonl", '{"src": "a", "tgt": "b"}\n{"src": "a"}', "line 2: 'tgt' is missing"),
        ("a.jsonl", '{"src": [{"a": 1}], "tgt": "b"}', "line 1: 'src' holds a dict"),
        ("a.jsonl", r'{"src": "\ud800", "tgt": "b"}', "line 1: 'src' is not valid Unicode"),
        ("a.jsonl", '"text"', "line 1: not a record"),
        ("a.jsonl", '{"src": "a", "source": "b", "tgt": "c"}', "more than one column"),
        ("a.csv", "Title\nsource,answer\na,b\n", "line 2: no target column among 'source', 'answer'"),
        ("a.csv", "target\na\nb; c\nd\n", "line 1: no source column among 'target'"),
        ("a.csv", 'src,tgt\n"a\nb",c\n"d,e\nf\n', "line 4: broken quoting"),
        ("a.csv", 'src,tgt\na,b\nc,"cut sh', "line 3: broken quoting"),
        ("a.csv", 'src,tgt\na,"a "b" c"\nd,e\n', "line 2: broken quoting"),
        ("a.csv", "src,tgt\na, b,c\n", "line 2: 3 cells, but the table has 2"),
        ("a.tsv", "Hallo\tHello\nJa\tYes\n", "no header, name them by position"),
        ("a.txt", "Hallo\nWelt\n", "give two files"),
        ("a.csv", "src,tgt\n", "holds no examples"),
        ("a.jsonl", "\n", "holds no examples"),
        ("a.xlsx", b"PK\x03\x04", "Export it as CSV"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_mistakes_name_the_file_and_the_place(show, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        show({name: content})


def test_a_misspelt_column_gets_the_nearest(show):
    with pytest.raises(UserError, match="Did you mean 'frage'"):
        show({"a.csv": "frage,target\na,b\n"}, "--source-column", "frag")


def test_several_tables_are_shards_that_keep_the_first_ones_direction(show):
    assert show({"a.parquet": FRAME[:1].to_parquet(), "b.csv": as_csv([TABLE[0], *ROWS[1:]])}) == EXPECTED
    assert show({"a.csv": "de,en\nja,yes\n", "b.csv": "en,de\nno,nein\n"}) == [
        ("ja", ["yes"]),
        ("nein", ["no"]),
    ]
    for other in ("b.csv", "b.txt"):
        with pytest.raises(UserError, match=r"rename them to \.txt"):
            show({"a.csv": "Hallo\n", other: "Hello\n"})
