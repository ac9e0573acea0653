"""Small files that unpack to far too much are refused before they fill the memory."""

import gzip
import io
import tracemalloc
import zipfile

import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from ardiff.core.errors import UserError
from ardiff.reading import lines

MEGABYTE = 2**20


@pytest.mark.parametrize(
    ("name", "opening", "filling", "message"),
    [
        ("a.txt", "", "a", "longer than"),
        ("a.csv", "src,tgt\n", "a", "longer than"),
        ("a.csv", "src,tgt\n", '"' + "a" * 1000 + '\n",', "a row of over"),
        ("a.tsv", 'src\ttgt\na\t"', "a" * 99 + "\n", "the one cell"),
        ("a.jsonl", '{"src": "', "a", "longer than"),
        ("a.jsonl", '[{"src": "', "a", "longer than"),
        ("a.json", "[", '{"src": "a"},', "unpacks to far more"),
        ("a.tmx", "<tmx><tu><tuv><seg>", "a", "longer than"),
        ("a.parquet", "PAR1\x15", "a", "unpacks to far more"),
    ],
    ids=lambda value: repr(value)[:16],
)
def test_two_gigabytes_in_a_small_gzip_file(show, name, opening, filling, message):
    block = gzip.compress((filling * (MEGABYTE // len(filling))).encode())
    content = gzip.compress(opening.encode()) + block * 2000
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=f"{name}.*{message}"):
            show({f"{name}.gz": content})
        assert tracemalloc.get_traced_memory()[1] < 200 * MEGABYTE
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather])
def test_an_enormous_cell_is_refused_by_its_recorded_size(show, write):
    write(pa.table({"src": ["a" * 101_000_000], "tgt": ["b"]}), file := io.BytesIO(), compression="zstd")
    with pytest.raises(UserError, match="unpacks to far more"):
        show({"a": file.getvalue()})


def test_so_is_an_enormous_workbook(show):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
        bundle.writestr("xl/sharedStrings.xml", "a" * 40 * MEGABYTE)
    with pytest.raises(UserError, match="unpacks to far more"):
        show({"a.xlsx": file.getvalue()})


def test_endless_lines_are_refused_only_if_blank_or_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_BLANK_LINES", 50)
    monkeypatch.setattr(lines, "MAX_HELD_BYTES", 1000)
    (path := tmp_path / "a").write_text("text\n" * 100)
    assert sum(1 for _ in lines.iter_lines(path)) == 100
    with pytest.raises(UserError, match="Split the input"):
        lines.read_aligned(path, path)
    path.write_text("text" + "\n" * 100)
    with pytest.raises(UserError, match="line 2: over 50 blank lines"):
        list(lines.iter_lines(path))
