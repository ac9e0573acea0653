"""Damaged and senseless files give examples or a UserError, never anything else."""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import zipfile
from contextlib import suppress

import pandas as pd
import pytest

from ardiff.core.errors import UserError
from ardiff.reading.inputs import read_inputs
from ardiff.reading.inspection import read_inspected
from ardiff.reading.table_writing import table_bytes

ROUNDS = int(os.environ.get("ARDIFF_FUZZ_ROUNDS", "60"))
FRAME = pd.DataFrame({"id": [1, 2], "source": ["Grüße, Welt", 'a "b"\nc'], "target": [["x", "y"], ["z"]]})
CSV = FRAME.to_csv(index=False).encode()
PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"',;|\\<>&[]{}:019\xff"),
    *(
        b"|||",
        b"\xef\xbb\xbf",
        b"\xff\xfe",
        b"null",
        b"source",
        b"de",
        b"\\ud800",
        b"</seg>",
        b"<seg>",
        b"<tu>",
    ),
]
KEYS = ["source", "target", "translation", "de", "en", "messages", "role", "content", "columns", "data", "0"]
KEYS += ["instruction", "output", "concepts", "turns", "text", "system", "context", "question", ""]
COLUMNS = [(None, None)] * 4 + [
    ("1", "2"),
    ("2", "1,3"),
    ("0", "1"),
    ("de", None),
    (None, "de,en"),
    (",", " "),
]


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def write_zip(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr(zipfile.ZipInfo("a.csv"), CSV)


SAMPLES = {
    "a.csv": CSV,
    "a.tsv": FRAME.to_csv(sep="\t", header=False).encode(),
    "a.txt": b"a, b ||| c\nd ||| e; f\n",
    "a.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "a.json": FRAME.to_json(orient="split").encode(),
    "a.tmx": b'<tmx><header srclang="de"/><tu><tuv lang="de"><seg>a</seg></tuv><tuv lang="en"/></tu></tmx>',
    "a.xml": b'<dataset><doc><src><seg id="1">a</seg></src><ref><seg id="1">b</seg></ref></doc></dataset>',
    "a.sgm": b'<refset><doc docid="a">\n<seg id="1">a &#38; b</seg>\n<seg id="2"/></doc></refset>',
    "a.parquet": FRAME.to_parquet(compression=None),
    "a.feather": saved(FRAME.to_feather),
    "a.xlsx": saved(lambda file: FRAME.to_excel(file, engine="openpyxl")),
    "a.csv.gz": gzip.compress(CSV, mtime=0),
    "a.csv.bz2": bz2.compress(CSV),
    "a.csv.xz": lzma.compress(CSV, preset=0),
    "a.zip": saved(write_zip),
}


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(content) + 1)
        piece = rng.choice(
            [rng.choice(PIECES), rng.randbytes(1), b"", content[rng.randint(0, start) : start]]
        )
        content[start : start + rng.choice([0, len(piece), len(piece), 8])] = piece
    return bytes(content[: rng.choice([None] * 7 + [rng.randint(0, len(content))])])


def any_json(rng, depth=4):
    kind = rng.random() * depth
    if kind < 0.7:
        return rng.choice([None, True, 7, 0.5, "a b", "user", "assistant", "\ud800", *KEYS])
    items = [any_json(rng, depth - 1) for _ in range(rng.randrange(4))]
    return items if rng.random() < 0.4 else {rng.choice(KEYS): item for item in items}


def read(path, content, rng):
    path.write_bytes(content)
    with suppress(UserError):
        paths = [path] * (2 if path.suffix == ".sgm" else rng.choice([1, 1, 1, 2]))
        for example in read_inspected(paths, *rng.choice(COLUMNS)):
            assert example.references and all(isinstance(text, str) for text in example.references)
            assert json.loads(example.to_json().encode())["source"] == example.source
    with suppress(UserError):
        inputs = read_inputs(path, *rng.choice(COLUMNS))
        suffix = rng.choice([".csv", ".json"] * 4 + [".parquet", ".xlsx"])
        table_bytes(inputs, inputs.sources, suffix, path)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(tmp_path, name):
    rng = random.Random(name)
    for _ in range(ROUNDS):
        read(tmp_path / name, damaged(SAMPLES[name], rng), rng)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_json_of_any_shape(tmp_path, name):
    rng = random.Random(name)
    for _ in range(10 * ROUNDS):
        values = [any_json(rng) for _ in range(rng.randint(1, 3))]
        read(tmp_path / name, "\n".join(map(json.dumps, values)).encode(), rng)
