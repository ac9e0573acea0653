import gzip
import json
import os
from pathlib import Path

import pytest

from ardiff.reading.text_traits import disagreements, oddities, too_short_for_bleu, unspaced_language

PLAIN = ["The baker's van isn't here, sadly.", "We can't find the key.", "It rains a lot in May."]
TOKENISED = ["The baker 's van is n't here , sadly .", "We ca n't find the key .", "It rains a lot in May ."]
ESCAPED = [text.replace("'", "&apos;") for text in TOKENISED]


def each(template):
    return [template.format(text, number) for number, text in enumerate(PLAIN)]


@pytest.mark.parametrize(
    ("texts", "kind", "named"),
    [
        ([json.dumps({"text": text}) for text in PLAIN], "json", "JSON"),
        ([json.dumps({"text": text * 200}) for text in PLAIN], "json", "JSON"),
        ([json.dumps([text]) for text in PLAIN], "json", "JSON"),
        (json.dumps([{"text": text} for text in PLAIN], indent=1).splitlines(), "json", "JSON"),
        ([repr(text.split()) for text in PLAIN], "json", "JSON"),
        (json.dumps(PLAIN, indent=1).splitlines(), "json", "JSON"),
        ([json.dumps(PLAIN * 200)], "json", "JSON"),
        (each("H-{1}\t-0.5\t{0}"), "fairseq", "sort -V"),
        (['<doc id="a">', *each('<seg id="{1}">{0}</seg>'), "</doc>"], "markup", "SGML"),
        (each("<p>{0}</p>"), "markup", "HTML"),
        (["The ba@@ ker", *PLAIN], "subwords", "@@"),
        (["▁The ▁ba ker", *PLAIN], "subwords", "▁"),
        (["The ba ##ker", *PLAIN], "subwords", "##"),
        (["The Ġba ker Ġis Ġhere", *PLAIN], "subwords", "Ġ"),
        (["The</w> ba ker</w>"], "subwords", "</w>"),
        (each("[CLS] {0} [SEP] [PAD]"), "special-tokens", "[CLS], [SEP], [PAD]"),
        (each("<pad> {0}</s>"), "special-tokens", "<pad>, </s>"),
        (each("{0}<|endoftext|>"), "special-tokens", "<|endoftext|>"),
    ],
)
def test_each_oddity_is_named_once(texts, kind, named):
    (found,) = oddities(texts)
    assert found.kind == kind and named in found.message and "line 1" in found.message


@pytest.mark.parametrize(
    "texts",
    [
        [],
        ["", " "],
        ESCAPED,
        each("{0} <S_SEP> {0}"),
        each("<t> {0} </t>"),
        each("[{1}] <unk> {0}"),
        ["[1]", "{x}", "a < b > c"],
        ["Ġorġ u Ġanni marru l-Ġermanja."],
        PLAIN * 50 + ["a@@ b", "<b>c</b>", "[SEP]"],
    ],
)
def test_plain_text_raises_no_alarm(texts):
    assert oddities(texts) == []


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("我用 Microsoft Windows 写了一封信。", "zh"),
        ("東京都の図書館で本を借りた。", "ja"),
        ("ฉันชอบกินข้าว", "th"),
        ("ຂ້ອຍມັກກິນເຂົ້າ", "lo"),
        ("ខ្ញុំចូលចិត្តបាយ", "km"),
        ("ထမင်းစားတယ်", "my"),
        ("བཀྲ་ཤིས་བདེ་ལེགས།", "bo"),
        ("나는 밥을 좋아한다", None),
        ("The sign said 出口 in red.", None),
        ("", None),
    ],
)
def test_scripts_without_spaces_give_their_language(text, language):
    assert unspaced_language([text]) == language


def test_short_texts():
    assert too_short_for_bleu(["yes", "not at all", ""])
    assert not any(map(too_short_for_bleu, [["yes", "not at all."], ["今天下雨"], []]))


def test_a_trait_is_a_fault_only_where_the_sides_disagree():
    assert list(disagreements([text.lower() for text in PLAIN], PLAIN)) == ["case"]
    assert disagreements(PLAIN, each("<p>{0}</p>"))["markup"].startswith("the references are written with")
    for texts in (PLAIN, TOKENISED, each("<p>{0}</p>")):
        assert disagreements(texts[:2], texts) == disagreements([""], texts) == {}


@pytest.mark.parametrize(
    "name", ["multi30k/val.de.gz", "iwslt14/tokenized/test.en.gz", "cnndm/sample.tgt.gz", "xsum/ptgen.out.gz"]
)
def test_public_data_raises_no_alarm(name):
    path = Path(os.environ.get("ARDIFF_DATA_DIR", "data"), name)
    if not path.exists():
        pytest.skip(f"ARDIFF_DATA_DIR does not hold {name}")
    texts = gzip.decompress(path.read_bytes()).decode().split("\n")
    assert not (oddities(texts) or unspaced_language(texts) or too_short_for_bleu(texts))
    assert disagreements(texts[:100], texts) == {}
