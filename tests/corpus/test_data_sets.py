import gzip
import hashlib
import io
import json
import random
import tarfile
import zipfile

import pandas as pd
import pytest

from ardiff.core.errors import UserError
from ardiff.corpus import commongen, iwslt14, multi30k, summaries
from ardiff.reading import archives, fetch
from ardiff.reading.lines import read_lines


def tar_of(files, links=()):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tar.addfile(link)
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def zip_of(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as bundle:
        for name, text in files.items():
            bundle.writestr(name, text)
    return packed.getvalue()


def put(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def raw_iwslt():
    files = {}
    for language, word in (("de", "Satz"), ("en", "Line")):
        uneven = "a b c d" if language == "de" else "a b"
        lines = [
            "<url>u</url>",
            "<keywords>k</keywords>",
            "<talkid>1</talkid>",
            f"<title>{word} & Co</title>",
        ]
        lines += [uneven, "", "x " * 176, *(f"{word} {n}!" for n in range(2, 25))]
        files[f"train.tags.de-en.{language}"] = "\n".join(lines) + "\n"
        for n, name in enumerate(iwslt14.TEST_FILES[language]):
            files[name] = f'<title>t</title>\n<seg id="1"> {word}’s {n} {uneven} </seg>\n'
    return files


def publish_multi30k(monkeypatch):
    files = {name: gzip.compress(f"{name}\n".encode()) for name in multi30k.CHECKSUMS}
    monkeypatch.setattr(multi30k, "CHECKSUMS", {n: hashlib.sha256(b).hexdigest() for n, b in files.items()})
    expected = [("test_2016_flickr.de.gz", ["test_2016_flickr.en.gz"])]
    return {f"/{name}": body for name, body in files.items()}, gzip.compress(b"other\n"), expected


def publish_iwslt14(monkeypatch):
    monkeypatch.setattr(iwslt14, "SIZES", {"train": (23,), "valid": (1,), "test": (5,)})
    archive = tar_of({f"de-en/{name}": text for name, text in raw_iwslt().items()})
    expected = [(f"satz &apos; s {n} a b c d", [f"line &apos;s {n} a b"]) for n in range(5)]
    return {"/de-en.tgz": archive}, tar_of(dict.fromkeys(raw_iwslt(), "")), expected


def publish_commongen(monkeypatch):
    def rows(*concept_sets):
        return "".join(json.dumps({"concept_set": c, "scene": ["x", "y"]}) + "\n" for c in concept_sets)

    archive = zip_of({"commongen.train.jsonl": rows("a#b", "c#d"), "commongen.dev.jsonl": rows("f#e")})
    monkeypatch.setattr(commongen, "CHECKSUM", hashlib.sha256(archive).hexdigest())
    return {"/commongen_data.zip": archive}, zip_of({"a": "b"}), [("e f", ["x", "y"])]


def publish_summaries(monkeypatch, name, address, shards, columns, summary):
    for split, size in (("train", len(shards)), ("valid", 1), ("test", 1)):
        monkeypatch.setitem(summaries.DATA_SETS[name].sizes, split, (size,))
    address = address.format(summaries.DATA_SETS[name].revision)
    table = pd.DataFrame([("One.\nTwo.", "a .\nb .")] * 2, columns=columns)
    stems = [*shards, "validation-00000-of-00001", "test-00000-of-00001"]
    files = {f"{address}/{stem}.parquet": table[:1].to_parquet() for stem in stems}
    return files, table.to_parquet(), [("One. Two.", [summary])]


def publish_xsum(monkeypatch):
    address, shards = "/datasets/EdinburghNLP/xsum/resolve/{}/data", ["train-00000-of-00001"]
    return publish_summaries(monkeypatch, "xsum", address, shards, ["document", "summary"], "a . b .")


def publish_cnndm(monkeypatch):
    address, shards = (
        "/datasets/abisee/cnn_dailymail/resolve/{}/3.0.0",
        [f"train-0000{n}-of-00003" for n in range(3)],
    )
    return publish_summaries(
        monkeypatch, "cnndm", address, shards, ["article", "highlights"], "a . <S_SEP> b ."
    )


PUBLISHERS = {
    "multi30k": publish_multi30k,
    "iwslt14-de-en": publish_iwslt14,
    "commongen": publish_commongen,
    "xsum": publish_xsum,
    "cnndm": publish_cnndm,
}


def cached(tmp_path):
    return [
        path for path in (tmp_path / "cache").rglob("*") if path.suffix in (".gz", ".tgz", ".zip", ".parquet")
    ]


@pytest.mark.parametrize("name", PUBLISHERS)
def test_a_download_is_used_kept_and_renewed_if_damaged(name, server, prepared, monkeypatch, tmp_path):
    server.files, _, expected = PUBLISHERS[name](monkeypatch)
    assert prepared(name=name).test == prepared(name=name).test == expected
    assert sorted(server.requests) == sorted(server.files)
    victim = cached(tmp_path)[0]
    victim.write_bytes(victim.read_bytes()[:-9])
    assert prepared(name=name).test == expected
    assert len(server.requests) == len(server.files) + 1


@pytest.mark.parametrize("fault", ["cut", "wrong", "web page", "missing", "offline"])
@pytest.mark.parametrize("name", PUBLISHERS)
def test_a_bad_download_is_never_kept(name, fault, server, prepared, monkeypatch, tmp_path):
    files, wrong, _ = PUBLISHERS[name](monkeypatch)
    bodies = {"wrong": wrong, "web page": b"<html>Sign in</html>", "missing": None}
    server.files = {path: bodies.get(fault, body) for path, body in files.items()}
    server.cuts = 1000 * (fault == "cut")
    if fault == "offline":
        server.stop()
    with pytest.raises(UserError, match=f"To use a local copy, put .* in .*local.{name.split('-')[0]}"):
        prepared(name=name)
    assert cached(tmp_path) == []


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_goes_on_where_it_stopped_even_in_a_later_run(server, ranges):
    body = random.Random(0).randbytes(2**18)
    server.files, server.cuts, server.ranges = {"/de-en.tgz": body}, fetch.RETRIES + 2, ranges
    arguments = "any", iwslt14.URL, lambda path: True, "Remedy."
    with pytest.raises(UserError, match=r"could not download .* Remedy"):
        fetch.download(*arguments)
    assert fetch.download(*arguments).read_bytes() == body
    if ranges:  # each attempt got half of what was left
        starts = [f"bytes={len(body) - len(body) // 2**attempt}-" for attempt in range(1, 6)]
        assert [headers["Range"] for headers in server.headers] == [None, *starts]


def test_a_stale_part_that_is_too_long_is_dropped(server, tmp_path):
    server.files = {"/de-en.tgz": b"new"}
    put(tmp_path / "cache/ardiff/any", {"de-en.tgz.part": "something else"})
    assert fetch.download("any", iwslt14.URL, lambda path: True, "").read_bytes() == b"new"


@pytest.mark.parametrize(("name", "token"), [("xsum", "Bearer made-up"), ("multi30k", None)])
def test_only_the_hub_gets_the_token(name, token, server, prepared, monkeypatch):
    server.files, _, _ = PUBLISHERS[name](monkeypatch)
    prepared(name=name)
    assert {headers["Authorization"] for headers in server.headers} == {token}


@pytest.mark.parametrize("name", PUBLISHERS)
def test_a_local_copy_comes_before_any_download(name, server, prepared, monkeypatch, local_data):
    files, _, expected = PUBLISHERS[name](monkeypatch)
    put(local_data / name.split("-")[0], {path.rpartition("/")[2]: body for path, body in files.items()})
    assert prepared(name=name).test == expected
    assert server.requests == []


def test_a_local_copy_with_the_wrong_checksum_is_refused(server, prepared, local_data):
    put(local_data / "multi30k", {"train.de.gz": gzip.compress(b"a\n")})
    with pytest.raises(UserError, match=r"train\.de\.gz fails its checksum"):
        prepared(name="multi30k")


def test_iwslt14_training_text_is_filtered_and_every_23rd_pair_is_valid(server, prepared, local_data):
    put(local_data / "iwslt14/orig/de-en", raw_iwslt())
    data = prepared(name="iwslt14-en-de")
    assert data.valid == [("line 23 !", ["satz 23 !"])]
    assert data.train[0] == ("line &amp; co", ["satz &amp; co"])
    assert [source for source, _ in data.train[1:]] == [f"line {n} !" for n in (*range(2, 23), 24)]


def test_fairseqs_subword_files_are_joined_again(server, prepared, local_data, capsys):
    texts = {"de": "hun@@ de\n", "en": "do@@ gs\n"}
    files = {f"{split}.{side}": texts[side] for split in ("train", "valid", "test") for side in texts}
    put(local_data / "iwslt14/iwslt14.tokenized.de-en", files)
    data = prepared(name="iwslt14-de-en")
    assert data.test == [("hunde", ["dogs"])]
    assert not data.summary["complete"] and "differs in size" in capsys.readouterr().err


def test_glges_layout(server, prepared, local_data):
    files = {
        f"{split}.{side}": f"{split} {side}\n"
        for split in ("train", "dev", "test")
        for side in ("src", "tgt")
    }
    put(local_data / "cnndm/org_data", files)
    assert prepared(name="cnndm").valid == [("dev src", ["dev tgt"])]


def test_a_sample_is_refused_unless_asked_for(server, prepared, local_data):
    put(local_data / "cnndm", dict.fromkeys(["sample.src", "sample.tgt"], "a\nb\nc\nd\n"))
    with pytest.raises(UserError, match=r"lacks train-00000-of-00003\.parquet.*train\.src"):
        prepared(name="cnndm")
    summary = prepared(name="cnndm", sample=True).summary
    assert summary["sizes"] == {"train": 2, "valid": 1, "test": 1} and not summary["complete"]
    assert server.requests == []


@pytest.mark.parametrize("kind", ["tgz", "zip"])
def test_an_archive_writes_only_the_wanted_files_into_its_folder(tmp_path, kind):
    files = {"../a": "1", f"{tmp_path}/b": "2", "../unwanted": "3"}
    packed = tar_of(files, links=[("a", str(tmp_path / "linked"))]) if kind == "tgz" else zip_of(files)
    put(tmp_path, {f"data.{kind}": packed})
    archives.unpack(tmp_path / f"data.{kind}", ["a", "b"], tmp_path / "out")
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*")}
    assert written == {f"data.{kind}", "out", "out/a", "out/b"}
    assert (tmp_path / "out/a").read_text() == "1"


@pytest.fixture
def real(data_dir, server, monkeypatch):
    monkeypatch.setenv("ARDIFF_DATA_DIR", str(data_dir))
    return data_dir


@pytest.mark.slow
@pytest.mark.parametrize(("language", "known"), [("de", 16), ("en", 15)])
def test_the_iwslt14_test_set_is_fairseqs_but_for_final_abbreviations(data_dir, language, known):
    raw = {name: read_lines(data_dir / "iwslt14/raw" / name) for name in iwslt14.TEST_FILES[language]}
    theirs = read_lines(data_dir / f"iwslt14/tokenized/test.{language}.gz")
    pairs = zip(iwslt14.tokenize_test(raw, language), theirs, strict=True)
    different = [(ours, line) for ours, line in pairs if ours != line]
    assert len(different) <= known
    assert all(ours.replace(" .", ".") == line.replace(" .", ".") for ours, line in different)


def test_real_multi30k_is_complete(real, prepared):
    summary = prepared(name="multi30k").summary
    assert summary["complete"] and summary["sizes"] == {"train": 29_000, "valid": 1_014, "test": 1_000}


def test_real_commongen_tests_on_dev_and_validates_on_unseen_concept_sets(real, prepared):
    data = prepared(name="commongen")
    assert data.summary["complete"] and data.summary["overlap"]["valid"] == 0
    assert (len(data.test), sum(len(references) for _, references in data.test)) == (993, 4_018)
    assert sum(len(references) for _, references in data.train + data.valid) == 67_389
    taught, asked = (
        {text for _, references in split for text in references} for split in (data.train, data.valid)
    )
    assert len(data.valid) >= 1000 and not taught & asked
