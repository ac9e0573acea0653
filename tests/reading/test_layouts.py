"""Tables whose layout takes a decision: what is read, and what is said of it."""

import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ardiff.core.errors import UserError
from ardiff.reading.inspection import read_inspected

PAIRS = [("Es regnet heute.", ["It rains today."]), ("Wir gehen heim.", ["We go home."])]
BY_POSITION = ("--source-column", "1", "--target-column", "2")


def table(header, delimiter=","):
    return "".join(f"{line}\n" for line in [*header, *(f"{a}{delimiter}{b}" for a, (b,) in PAIRS)])


def jsonl(*records):
    return {"a.jsonl": "\n".join(map(json.dumps, records))}


@pytest.mark.parametrize(
    ("record", "source"),
    [
        ({"input": "b", "instruction": "a", "output": "t"}, "a\nb"),
        ({"instruction": "a", "input": None, "output": "t", "text": "a t"}, "a"),
        ({"instruction": "a", "context": "b", "response": "t", "category": "c"}, "a\nb"),
        ({"prompt": "a", "completion": "t"}, "a"),
        ({"question": "a", "answer": "t"}, "a"),
    ],
)
def test_an_instruction_comes_before_its_input(show, record, source):
    assert show(jsonl(record)) == [(source, ["t"])] and not show.said
    assert show({"a.csv": pd.DataFrame([record]).to_csv()}) == [(source, ["t"])]


def test_a_part_of_the_source_may_be_absent_from_any_record(show):
    records = [{"instruction": "a", "output": "t"}, {"instruction": "a", "input": "b", "output": "t"}]
    assert show(jsonl(*records)) == show(jsonl(*records[::-1]))[::-1] == [("a", ["t"]), ("a\nb", ["t"])]


def in_every_format(*records):
    frame = pd.DataFrame(records)
    frame.to_excel(book := io.BytesIO(), engine="openpyxl")
    tables = {"a.csv": frame.to_csv(), "a.parquet": frame.to_parquet(), "a.xlsx": book.getvalue()}
    return [jsonl(*records), *({name: content} for name, content in tables.items())]


def read(folder, files, *columns):
    ((name, content),) = files.items()
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [(e.source, e.references, e.keeps_end) for e in read_inspected([folder / name], *columns)]


@pytest.mark.parametrize(
    ("record", "source", "keeps_end"),
    [
        ({"question": "q", "Context": "c", "answer": "t"}, "c\nq", True),
        ({"query": "q", "passage_1": "c", "passage_2": "d", "answer": "t"}, "c\nd\nq", True),
        ({"text": "c", "question": "q", "answer": "t"}, "c\nq", True),
        ({"prompt": "q", "System prompt": "s", "response": "t"}, "s\nq", True),
        ({"user": "q", "assistant": "t", "system": "s"}, "s\nq", True),
        ({"instruction": "i", "output": "t", "history": "h"}, "h\ni", True),
        ({"source": "a", "context": "c", "target": "t"}, "c\na", True),
        ({"instruction": "i", "input": "long", "output": "t", "system": "s"}, "s\ni\nlong", False),
        ({"instruction": "i", "input": "a", "output": "t", "prompt": "Do i to a: t"}, "i\na", False),
        ({"article": "long", "summary": "t", "system": "s"}, "s\nlong", False),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_a_context_is_part_of_the_source_and_gives_way_to_the_request(
    tmp_path, capsys, record, source, keeps_end
):
    for files in in_every_format(record):
        assert read(tmp_path, files, None, None) == [(source, ["t"], keeps_end)]
    assert not capsys.readouterr().err


def test_a_context_may_come_late_or_as_a_list_and_named_columns_take_in_nothing(show):
    files = jsonl(
        {"question": "q", "answer": "t"}, {"contexts": ["c.", "d."], "question": "q", "answer": "t"}
    )
    assert show(files) == [("q", ["t"]), ("c. d.\nq", ["t"])]
    assert show(files, "--source-column", "question") == [("q", ["t"])] * 2 and not show.said


STORY, GIST = ["The bus was late.", "It had snowed.", "We walked."], ["A bus is late.", "People walk."]


@pytest.mark.parametrize(
    ("record", "references"),
    [
        ({"article": " ".join(STORY), "abstract": GIST}, [" ".join(GIST)]),
        ({"document": " ".join(STORY), "highlights": GIST}, [" ".join(GIST)]),
        ({"source": STORY, "target": GIST}, [" ".join(GIST)]),
        ({"document": STORY, "summaries": GIST}, GIST),
        ({"source": " ".join(STORY), "target": ["Late. Snow. A walk.", "We walked."]}, None),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_a_name_or_the_other_side_tells_sentences_from_references(show, record, references):
    for files in in_every_format(record):
        assert show(files) == [(" ".join(STORY), references or record["target"])]


@pytest.mark.parametrize(("name", "source"), [("source", " ".join(STORY)), ("prompt", "Tell me.")])
def test_a_list_that_may_be_either_is_refused_with_remedies_that_work(show, name, source):
    with pytest.raises(UserError, match=r"line 1: the list in 'target'.*'references'.*'summary'"):
        show(jsonl({name: source, "target": GIST}))
    assert show(jsonl({name: source, "references": GIST})) == [(source, GIST)]
    assert show(jsonl({name: source, "summary": GIST})) == [(source, [" ".join(GIST)])]


@pytest.mark.parametrize(
    "header", ["de,en", "German,English", "deu_Latn,eng_Latn", "text_de,text_en", "de-DE,en-US"]
)
def test_languages_name_columns_and_the_direction_is_said(show, header):
    files, (german, english) = {"a.csv": table([header])}, header.split(",")
    for options in ((), BY_POSITION):
        assert show(files, *options) == PAIRS and "as the source" in show.said
    for options in (("--source-column", english), ("--target-column", german)):
        assert show(files, *options) == [(b, [a]) for a, (b,) in PAIRS] and not show.said


def test_an_id_is_no_language(show):
    assert show({"a.csv": "id,fr,en\n1,oui,yes\n"}) == [("oui", ["yes"])]


def test_an_unknown_header_that_is_taken_by_position_is_pointed_out(show):
    assert show({"a.csv": table(["Frage,Antwort"])}, *BY_POSITION)[1:] == PAIRS
    assert "If it is a header" in show.said


def test_so_is_one_in_json_lists(show):
    files = jsonl(["Frage", "Antwort"], *([a, b] for a, (b,) in PAIRS))
    assert show(files)[1:] == PAIRS and "If it is a header" in show.said
    assert show(files, "--source-column", "Frage", "--target-column", "Antwort") == PAIRS


def test_language_codes_under_full_rows_are_data(show):
    with pytest.raises(UserError, match="line 1: more than one column"):
        show({"a.csv": "source,target,source_text,target_text\nde,en,a,b\n"})


def test_a_tsv_without_a_header_has_its_quoting_undone_and_stray_tabs_pointed_out(show):
    for text, first in (('"a"\t"b"\n"c"\t"d"\n', "b"), ('a\t"b\tb"\nc\td\n', "b\tb")):
        assert show({"a.tsv": text}, *BY_POSITION) == [("a", [first]), ("c", ["d"])]
    show({"a.tsv": "a\ta\tb\nc\td\n"}, *BY_POSITION)
    assert "line 2: 2 cells, where an earlier row has 3" in show.said


def test_full_rows_above_a_header_are_counted_but_a_title_is_not(show):
    files = {"a.tsv": "up\tdown\ntext\tsummary\nin\tout\n"}
    assert show(files) == [("in", ["out"])] and "skipping 1 full row above" in show.said
    assert len(show(files, *BY_POSITION)) == 3 and not show.said
    assert show({"a.csv": table(["My pairs,", "source,target"])}) == PAIRS and not show.said


def test_numbers_in_a_row_are_no_header_unless_they_count_the_columns(show):
    options = ("--source-column", "3", "--target-column", "4")
    assert show({"a.tsv": "3\t4\ta\tb\n4\t3\tc\td\n"}, *options) == [("a", ["b"]), ("c", ["d"])]
    unnamed = {"a.csv": pd.DataFrame([(a, b) for a, (b,) in PAIRS]).to_csv(index=False)}
    assert show(unnamed, "--source-column", "0", "--target-column", "1") == PAIRS
    assert (
        show({"a.csv": table(["2019,2020"])}, "--source-column", "2019", "--target-column", "2020") == PAIRS
    )


@pytest.mark.parametrize(("delimiter", "mark"), [(";", ","), (",", ";"), ("|", ",")])
def test_of_two_delimiters_the_one_that_is_no_punctuation_is_taken_and_said(show, delimiter, mark):
    rows = [(f"Ja{mark} gut", ["Yes"]), (f"Nein{mark} nie", ["No"])]
    text = "".join(f"{a}{delimiter}{b}\n" for a, (b,) in rows)
    assert show({"a.csv": text}, *BY_POSITION) == rows and f"taking {delimiter!r}" in show.said
    assert show({"a.csv": f"source{delimiter}target\n{text}"}) == rows and not show.said


@pytest.mark.parametrize("options", [(), BY_POSITION])
def test_three_bars_part_a_pair(show, options):
    files = {"a.txt": '[Musik], ja ||| "a | b", yes\nleer, ganz |||\n'}
    assert show(files, *options) == [("[Musik], ja", ['"a | b", yes']), ("leer, ganz", [""])]


def test_a_side_that_is_all_blank_is_pointed_out(show):
    show({"a.tsv": table([], "\t\t")}, *BY_POSITION)
    assert "every reference is blank" in show.said


@given(st.lists(st.tuples(*[st.text('a ,"\n\t').map(lambda text: f"<{text}>")] * 2), min_size=1))
def test_whatever_the_csv_module_writes_as_tsv_is_read_back(show, rows):
    csv.writer(text := io.StringIO(), delimiter="\t").writerows(rows)
    doubtful = any("\t" in cell and "\n" in cell for row in rows for cell in row)
    header = '"src"\t"tgt"\n' if doubtful else "src\ttgt\n"
    assert show({"a.tsv": header + text.getvalue()}) == [(a, [b]) for a, b in rows]


@pytest.mark.parametrize(("name", "delimiter"), [("a.tsv", "\t"), ("a.csv", ","), ("a.csv", ";")])
@pytest.mark.parametrize("last", ['Rohr 2"', "Rohr", '"Rohr" sagt er'])
def test_a_stray_quote_swallows_no_rows_and_a_quoted_line_break_stays(show, name, delimiter, last):
    rows = [('"Halt', "Stop"), ("ja", "yes"), ("nein", "no"), (last, "pipe"), ("gut", "good")]
    text = "".join(f"{a}{delimiter}{b}\n" for a, b in [("src", "tgt"), *rows])
    expected = [(a, [b]) for a, b in rows]
    assert show({name: text}) == expected and not show.said
    assert show({name: f'{text}"eins\nzwei"{delimiter}two\n'}) == [*expected, ("eins\nzwei", ["two"])]


def test_quotes_around_two_whole_rows_are_refused_unless_the_rest_of_the_file_decides(show):
    rows = 'a\t"b\nc\td"\n'
    with pytest.raises(UserError, match="line 2: a quote opens here"):
        show({"a.tsv": f"src\ttgt\n{rows}"})
    assert show({"a.tsv": f'"src"\t"tgt"\n{rows}'}) == [("a", ["b\nc\td"])]
    plain = [("a", ['"b']), ("c", ['d"']), ("e", ['a 5" nail'])]
    assert show({"a.tsv": 'src\ttgt\na\t"""b"\nc\td"\n'}) == plain[:2]
    assert show({"a.tsv": f'src\ttgt\n{rows}e\ta 5" nail\n'}) == plain and not show.said
    letter = "Hi Al,\nthanks, and\nbye"
    assert show({"a.csv": f'src,tgt\n"{letter}",b\n'}) == [(letter, ["b"])]


@pytest.mark.parametrize(
    "printer", [str, json.dumps, lambda texts: pd.Series(texts, dtype=object).to_numpy()]
)
def test_a_list_printed_into_a_cell_is_several_references(show, printer):
    references = ['It\'s "so" – ' + "long " * 20 + "here", "b\\c 😀"]
    text = pd.DataFrame({"source": ["a"], "target": [str(printer(references))]}).to_csv()
    assert show({"a.csv": text}) == [("a", references)] and "as a list" in show.said


def test_brackets_in_text_stay(show):
    rows = [("a", ["['x']"]), ("b", ["[Applause]"]), ("c", ["[1, 2]"])]
    text = pd.DataFrame([(a, b) for a, (b,) in rows], columns=["src", "tgt"]).to_csv()
    assert show({"a.csv": text}) == rows and "stays text" in show.said


@pytest.mark.parametrize("null", [None, {}, ""])
@pytest.mark.parametrize("options", [(), ("--source-column", "de", "--target-column", "en")])
def test_a_null_translation_is_a_blank_row_wherever_it_stands(show, null, options):
    blank, full = {"id": 1, "translation": null}, {"id": 2, "translation": {"de": "a", "en": "b"}}
    assert show(jsonl(blank, full, blank), *options) == [("", [""]), ("a", ["b"]), ("", [""])]


def test_how_longer_lists_are_read_is_said_and_positions_choose(show):
    assert show(jsonl([7, "a", "b"])) == [("a", ["b"])] and "an id, a source" in show.said
    assert show(jsonl(["a", "b", "c"])) == [("a", ["b", "c"])] and '{"turns"' in show.said
    options = ("--source-column", "2", "--target-column", "3")
    assert show(jsonl(["a", "b", "c"]), *options) == [("b", ["c"])] and not show.said


TURNS = ["Open?", "Yes.", "Stamps?", "No."]
CHAT = [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, TURNS, strict=True)]
SHARED = [{"from": role, "value": text} for role, text in zip(["human", "gpt"] * 2, TURNS, strict=True)]


@pytest.mark.parametrize("record", [{"id": 1, "messages": CHAT}, {"conversations": SHARED}, CHAT])
def test_an_assistants_turn_is_the_reference_for_all_before_it(show, record):
    expected = [("Open?", ["Yes."]), ("Open?\nYes.\nStamps?", ["No."])]
    assert show(jsonl(record)) == show({"a.json": json.dumps(record)}) == expected
    assert show(jsonl(record, record)) == expected * 2 and not show.said


def test_a_system_field_opens_a_dialogue_once_and_the_last_turn_is_kept(tmp_path):
    records = [{"system": "s", "messages": CHAT[:2], "prompt": "Open?"}]
    for files in (*in_every_format(*records)[::2], {"a.json": json.dumps(records[0])}):
        assert read(tmp_path, files, None, None) == [("s\nOpen?", ["Yes."], True)]
    twice = {"system": "s", "messages": [{"role": "system", "content": "s"}, *CHAT[:2]]}
    assert read(tmp_path, jsonl(twice), None, None) == [("s\nOpen?", ["Yes."], True)]


def test_between_people_every_turn_but_the_first_is_a_reference(show):
    assert show(jsonl({"turns": TURNS[:3]})) == [("Open?", ["Yes."]), ("Open?\nYes.", ["Stamps?"])]
    with pytest.raises(UserError, match="one turn of a dialogue"):
        show(jsonl(*CHAT))
