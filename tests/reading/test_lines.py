import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from functools import partial

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_LINE_CHARACTERS
from ardiff.core.text import one_line
from ardiff.reading.lines import read_aligned, read_lines

LINES = ["Grüße aus der Stadt", "", "a\u2028b\x85c\rd\x0ce", "你好"]
TEXT = "\n".join(LINES) + "\n"


def write(tmp_path, content, name="file.txt"):
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


def zipped(content, names=("in/a.txt", "__MACOSX/in/._a.txt")):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as bundle:
        for name in reversed(names):
            bundle.writestr(name, content if name == names[0] else "other")
    return packed.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": partial(lzma.compress, preset=0),
    "lzma": partial(lzma.compress, format=lzma.FORMAT_ALONE, preset=0),
    "zstd": partial(pyarrow.compress, codec="zstd", asbytes=True),
    "zip": zipped,
}


@pytest.mark.parametrize("kind", PACKERS)
def test_compression_is_told_by_content_and_a_cut_is_named(tmp_path, kind):
    packed = PACKERS[kind](TEXT.encode() * 50)
    assert read_lines(write(tmp_path, packed)) == LINES * 50
    with pytest.raises(UserError, match=f"file.txt is a cut or damaged {kind}"):
        read_lines(write(tmp_path, packed[:-12]))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line", ["Привет, как дела?", "一 二 三", "a"])
def test_utf16_needs_no_mark_whatever_its_first_letter(tmp_path, line, encoding):
    assert read_lines(write(tmp_path, f"{line}\n".encode(encoding))) == [line]


@pytest.mark.parametrize("line", ["BZh9 is a name", "PAR1 is a receptor", "PK", "]", "version 2"])
def test_text_that_starts_like_a_binary_format_is_text(tmp_path, line):
    assert read_lines(write(tmp_path, line.encode())) == [line]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", [TEXT, TEXT[:-1], TEXT.replace("\n", "\r\n")], ids=["lf", "unended", "crlf"])
def test_every_way_of_saving_gives_the_same_lines(tmp_path, text, encoding, pack):
    assert read_lines(write(tmp_path, pack(text.encode(encoding)))) == LINES


def test_standard_input_is_read_and_left_open(monkeypatch):
    stdin = io.TextIOWrapper(io.BytesIO(TEXT.encode("utf-16")))
    monkeypatch.setattr("sys.stdin", stdin)
    assert read_lines(None) == LINES
    assert not stdin.closed


def test_returns_end_lines_only_in_a_file_that_has_nothing_else(tmp_path):
    assert read_lines(write(tmp_path, b"a\rb\r")) == ["a", "b"]
    assert read_lines(write(tmp_path, b"a\rb")) == ["a\rb"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"ok\n" * 9000 + "Grüße\n".encode("cp1252"), "line 9001: not UTF-8"),
        ("ab\n".encode("utf-16") + b"c", "not UTF-16"),
        (b"a long enough first line\nb\x00\n", "line 2: holds a NUL"),
        (gzip.compress(bytes(range(33, 127)) * 50)[:-12], "cut or damaged gzip"),
        (b"a\n" + b"x" * (MAX_LINE_CHARACTERS + 1), "line 2: longer than 1,000,000"),
        (b"a" + b"\r" * (2 * MAX_LINE_CHARACTERS) + b"b", "line 1: longer than 1,000,000"),
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:0\r\nsize 9\r\n", "git lfs pull"),
        (zipped("a", ["a.de", "a.en"]), "holds 2 files. Unpack it"),
        (gzip.compress(tarfile.TarInfo("a").tobuf()), "packed as tar. Unpack it"),
        (b"PAR1\x15\x04", "Parquet format, not plain text"),
    ],
    ids=["cp1252", "half", "nul", "cut gzip", "long line", "returns", "lfs", "zip of two", "tar", "parquet"],
)
def test_unreadable_files_are_named_with_the_line(tmp_path, content, message):
    with pytest.raises(UserError, match=f"file.txt.*{message}"):
        read_lines(write(tmp_path, content))


def test_trailing_blanks_go_only_where_they_run_past_the_partner(tmp_path):
    left, right = write(tmp_path, b"a\n\n\n \n", "left"), write(tmp_path, b"x\ny\n", "right")
    assert read_aligned(left, right) == [["a", ""], ["x", "y"]]


def test_unequal_counts_name_both_files(tmp_path):
    left, right = write(tmp_path, b"a\nb\n\nc\n", "left"), write(tmp_path, b"x\ny\n", "right")
    with pytest.raises(UserError, match=r"left has 4, .*right has 2, so line 4"):
        read_aligned(left, right)


@given(
    st.text(st.characters(exclude_categories=()) | st.sampled_from("\n\r\x0b\x0c\x1c\x85\u2028\u2029\ud800"))
)
def test_one_line_is_one_printable_line(text):
    assert len(f"<{one_line(text)}>".encode().decode().splitlines()) == 1
