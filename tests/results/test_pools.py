import gzip
import json
import random

import pytest

from ardiff.core.errors import UserError
from ardiff.mbr.selection import select
from ardiff.results.pool_writing import write_pools
from ardiff.results.pools import read_pools

GOOD = '{"candidates": ["a", "b"], "source": 1}\n'


def test_any_text_survives_and_every_line_has_a_format(tmp_path):
    pools = [["two\nlines", "\u2028\x85\r\0", ""], ["猫", '"quoted"']]
    write_pools(tmp_path / "pool.jsonl", iter(pools))
    assert list(read_pools(tmp_path / "pool.jsonl")) == pools
    assert [json.loads(line)["format"] for line in (tmp_path / "pool.jsonl").read_bytes().splitlines()] == [
        1,
        1,
    ]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def failing():
        yield ["new"]
        raise RuntimeError

    write_pools(tmp_path / "pool.jsonl", [["old"]])
    with pytest.raises(RuntimeError):
        write_pools(tmp_path / "pool.jsonl", failing())
    assert [list(read_pools(path)) for path in tmp_path.iterdir()] == [[["old"]]]


@pytest.mark.parametrize(
    "content",
    [
        (GOOD + "\n" + GOOD.strip()).encode("utf-8-sig"),
        (GOOD * 2).replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(GOOD.encode() * 2, mtime=0),
        GOOD.replace('"source": 1', '"format": 1.0').encode() * 2,
    ],
    ids=["bom", "utf-16", "gzip", "format 1.0"],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "pool").write_bytes(content)
    assert list(read_pools(tmp_path / "pool")) == [["a", "b"]] * 2


BAD_LINES = {
    "not valid JSON": '{"candidates": ["a"',
    "not valid JSON .*recursion": "[" * 100_000,
    "no list": '["a"]',
    "no list of texts": '{"candidates": "a"}',
    "no list of texts under": '{"candidates": []}',
    "candidate 2 is not text": '{"candidates": ["a", null]}',
    "format 2.*Upgrade": '{"format": 2}',
    "should be the number 1": '{"format": "1", "candidates": ["a"]}',
    "one JSON list.*jq": f"[{GOOD}]",
    "over the limit": json.dumps({"candidates": [""] * 10_001}),
    "longer than": json.dumps({"candidates": ["a" * 10**7]}),
}


@pytest.mark.parametrize("message", BAD_LINES)
def test_a_bad_line_is_named(tmp_path, message):
    (tmp_path / "pool").write_text(GOOD + BAD_LINES[message])
    with pytest.raises(UserError, match=f"pool, line 2.*{message}"):
        list(read_pools(tmp_path / "pool"))


def test_damaged_files_are_selected_from_or_refused_by_name(tmp_path):
    generator, path, outcomes = random.Random(0), tmp_path / "pool", set()
    whole = '{"format": 1, "candidates": ["a dog.", "猫 b", "", "a-\\nb"]}\n'.encode() * 2
    pieces = [
        b"",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"\xef\xbb\xbf",
        b"\\ud800",
        b"\\u0000",
        b"9" * 5000,
        b"[" * 5000,
    ]
    pieces += [b"null", b"true", b"NaN", b"1e999", b"-", b"[]", b"{}", b'"', b'""', b",", b"\\", b"\x1f\x8b"]
    for _ in range(400):
        content = bytearray(whole)
        for _ in range(generator.randint(1, 2)):
            start = generator.randrange(len(content))
            content[start : start + generator.choice([0, 0, 1, 8])] = generator.choice(pieces)
        if generator.random() < 0.2:
            content = gzip.compress(content, mtime=0)[: generator.choice([None, 5, 40, -3])]
        path.write_bytes(content)
        try:
            pools = list(read_pools(path))
        except UserError as error:
            assert str(path) in str(error)
            outcomes.add("refused")
        else:
            winners = select(pools, None, generator.choice(["bleu", "chrf", "release-bleu"]))
            assert all(winner in pool for (winner,), pool in zip(winners, pools, strict=True))
            outcomes.add("read")
    assert outcomes == {"read", "refused"}
