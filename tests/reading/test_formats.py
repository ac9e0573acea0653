"""Workbooks, Parquet, Arrow, XML and SGML."""

import io
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from ardiff.core.errors import UserError
from ardiff.reading.inspection import read_inspected

PAIRS = [("Salz & Öl", ["salt & oil"]), ("007", ["NA"])]
COLUMNS = {"source": ["Salz & Öl", "007"], "target": ["salt & oil", "NA"]}


def written(write, table):
    write(table, file := io.BytesIO())
    return file.getvalue()


def write_stream(table, file):
    with pa.ipc.new_stream(file, table.schema) as stream:
        stream.write(table)


@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather, write_stream])
def test_arrow_tables_are_told_by_content_and_unused_columns_do_no_harm(show, write):
    far = pa.array([2**62, 0], pa.timestamp("us"))
    assert show({"a": written(write, pa.table(COLUMNS | {"added": far}))}) == PAIRS
    with pytest.raises(UserError, match="row 1: 'target' cannot be read"):
        show({"a": written(write, pa.table(COLUMNS | {"target": far}))})


@pytest.mark.parametrize("kind", [None, pa.map_(pa.string(), pa.string())], ids=["struct", "map"])
def test_a_translation_column_may_be_a_map_and_may_be_null(show, kind):
    table = pa.table({"id": [1, 2], "translation": pa.array([None, {"de": "a", "en": "b"}], kind)})
    content = written(parquet.write_table, table)
    assert show({"a.parquet": content}, "--source-column", "en") == [("", [""]), ("b", ["a"])]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(show):
    with pd.ExcelWriter(file := io.BytesIO(), engine="openpyxl") as book:
        pd.DataFrame({"About": ["Some pairs"]}).to_excel(book, sheet_name="Notes")
        rows = [*zip(*COLUMNS.values(), strict=True), (12, None), (pd.Timestamp("2020-02-01"), 0.5)]
        pd.DataFrame(rows, columns=list(COLUMNS)).to_excel(book, sheet_name="Pairs", startrow=2, startcol=1)
    assert show({"a.xlsx": file.getvalue()}) == [*PAIRS, ("12", [""]), ("2020-02-01", ["0.5"])]
    assert "reading the sheet 'Pairs', and not 'Notes'" in show.said


@pytest.mark.parametrize("header", [True, False])
def test_two_sheets_with_rows_are_refused_until_one_is_hidden(show, header):
    def workbook(state):
        with pd.ExcelWriter(file := io.BytesIO(), engine="openpyxl") as book:
            pd.DataFrame(COLUMNS).to_excel(book, sheet_name="May", index=False)
            pd.DataFrame(COLUMNS)[:1].to_excel(book, sheet_name="June", index=False, header=header)
            book.sheets["June"].sheet_state = state
        return {"a.xlsx": file.getvalue()}

    with pytest.raises(UserError, match="'May' and 'June' each hold a table"):
        show(workbook("visible"))
    assert show(workbook("hidden")) == PAIRS


def test_a_zip_file_has_the_format_of_what_it_holds(show):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as bundle:
        bundle.writestr("pairs.parquet", pd.DataFrame(COLUMNS).to_parquet())
    assert show({"download.zip": file.getvalue()}) == PAIRS


XML = {
    "a.tmx": """<?xml version="1.0"?><!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><header srclang="de"/><body>
        <tu><tuv xml:lang="en-GB"><seg>salt <bpt>&lt;b></bpt>&amp; <hi>oil</hi></seg></tuv>
        <tuv xml:lang="de-DE"><seg>Salz &amp; &#214;l</seg></tuv></tu>
        <tu><tuv lang="DE-de"><seg>007</seg></tuv><tuv lang="en-GB"><seg>NA</seg></tuv></tu></body></tmx>""",
    "a.xlf": """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2"><file><body>
        <trans-unit><source>Salz &amp; Öl</source><target>salt &amp; <g>oil</g></target></trans-unit>
        <trans-unit><source>007</source><target>NA</target></trans-unit></body></file></xliff>""",
    "a.xml": """<dataset><collection><doc><src lang="de"><p><seg id="1">Salz &amp; Öl</seg>
        <seg id="2">007</seg></p></src>
        <ref lang="en"><seg id="2">NA</seg><seg id="1">salt &amp; oil</seg></ref>
        <hyp lang="en"><seg id="1">wrong</seg></hyp></doc></collection></dataset>""",
}


@pytest.mark.parametrize("name", XML)
def test_xml_gives_its_pairs_without_markup(show, name):
    assert show({name: XML[name]}) == show({"unnamed": XML[name].encode("utf-16")}) == PAIRS
    with pytest.raises(UserError, match=f"{name} is broken XML"):
        show({name: XML[name][:-9]})


PLACEHOLDERS = {
    "a.tmx": """<tmx><header srclang="de"/><tu><tuv lang="de"><seg><ph>%s</ph> um <ph x="2"/></seg></tuv>
        <tuv lang="en"><seg>at <ph x="2"/>: <ph>%s</ph></seg></tuv></tu></tmx>""",
    "1.xlf": """<xliff><file><trans-unit><source><x id="1" equiv-text="%s"/> um <x id="2"/></source>
        <target state="needs-review-translation">at <x id="2"/>: <x id="1"/></target></trans-unit>
        <trans-unit><source>Ja</source><target state="new">Ja</target></trans-unit>
        <trans-unit><source>Ja</source><target state="needs-l10n">Ja</target></trans-unit>
        <group translate="no"><trans-unit><source>Ja</source><target>Ja</target></trans-unit></group>
        </file></xliff>""",
    "2.xlf": """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0"><file><unit>
        <originalData><data id="d">%s</data></originalData>
        <segment><source><ph id="1" dataRef="d"/> <pc id="3">um</pc> <ph id="2"/></source>
        <target>at <ph id="2"/>: <ph id="1" dataRef="d"/></target></segment>
        <segment state="initial"><source>Ja</source><target>Ja</target></segment>
        <segment><source>Ja</source></segment></unit>
        <unit translate="no"><segment><source>Ja</source><target>Ja</target></segment></unit>
        </file></xliff>""",
}


@pytest.mark.parametrize("name", PLACEHOLDERS)
def test_placeholders_stay_and_untranslated_units_are_left_out_and_counted(show, name):
    assert show({name: PLACEHOLDERS[name]}) == [("%s um {2}", ["at {2}: %s"])]
    assert name == "a.tmx" or "3 of 4 units" in show.said


def document(name, system, *texts):
    segments = "".join(f"<seg id={n}> {text} </seg>\n" for n, text in enumerate(texts, 1))
    return f'<DOC sysid="{system}" docid="{name}">\n<title>No text</title>\n{segments}</DOC>\n'


def test_sgml_segments_pair_by_id_with_every_translator_or_by_order_with_plain_text(show):
    sources = {"de.sgm": "<srcset>" + document("x", "", "R&D <unk>", "a &lt; b") + document("y", "", "c")}
    first = document("y", "A", "C") + document("x", "A", "1", "2")
    second = document("x", "B", "one", "two") + document("y", "B", "")
    expected = [("R&D <unk>", ["1", "one"]), ("a < b", ["2", "two"]), ("c", ["C"])]
    assert show(sources | {"en.sgm": f"<refset>{first}{second}</refset>"}) == expected
    assert show(sources | {"en": "1\n2\nC\n\n"}) == [(source, texts[:1]) for source, texts in expected]
    with pytest.raises(UserError, match=r"de\.sgm has 3, .*en has 1"):
        show(sources | {"en": "1\n"})
    with pytest.raises(UserError, match="no segment '1' of the document 'y'"):
        show(sources | {"en.sgm": "<refset>" + document("x", "A", "1", "2", "3")})
    with pytest.raises(UserError, match="SGML with one side"):
        show(sources)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", "<data><row><source>a</source></row></data>", "is XML"),
        ("a.tmx", '<!DOCTYPE tmx [<!ENTITY a "b">]><tmx/>', "defines XML entities"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Export it as CSV"),
        ("a.pkl", written(pd.DataFrame.to_pickle, pd.DataFrame(COLUMNS)), "pickle"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.xlsx", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.csv", "id,translation\n1,\"{'de': 'a', 'en': 'b'}\"\n", "Objects inside cells"),
    ],
    ids=lambda value: repr(value)[:16],
)
def test_what_cannot_be_read_is_called_by_its_name(show, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        show({name: content})


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("iwslt14/raw/IWSLT14.TED.tst2010.de-en.*.xml", 1_565),
        ("iwslt14/tokenized/test.*", 6_750),
        ("multi30k/val.*", 1_014),
        ("commongen/commongen.dev.jsonl", 993),
        ("xsum/sample.jsonl.gz", 1_000),
        ("cnndm/sample.*", 1_000),
    ],
)
def test_published_files_are_read_without_a_word(data_dir, capsys, pattern, count):
    assert sum(1 for _ in read_inspected(sorted(data_dir.glob(pattern)), None, None)) == count
    assert capsys.readouterr().err == ""
