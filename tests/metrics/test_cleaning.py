"""Texts with what tools leave in them score as their plain forms do, and clean texts as sacreBLEU says."""

import re
import unicodedata

import pytest
import sacrebleu
from nltk.tokenize import TreebankWordTokenizer
from sacremoses import MosesTokenizer
from tokenizers.pre_tokenizers import ByteLevel

from ardiff.metrics.settings import ScoringSettings
from ardiff.pipeline.baselines import outside_outputs
from ardiff.pipeline.scoring import score_outputs
from ardiff.pipeline.scoring_jobs import Outside
from ardiff.reading.examples import Example

OUTPUTS = [
    "The baker's piñata isn't here today.",
    'Renée said "later" to the well-known waiter.',
    "We don't sell pepper (or butter) in Zürich, however.",
]
REFERENCES = [
    "The baker's piñata isn't here yet.",
    'Renée said "never" to the well-known waiter.',
    "We don't sell pepper (or ginger) in Zürich, though.",
]
MOSES = MosesTokenizer("en")


def pieces(mark):
    return lambda text: re.sub(r"(?<=\w)(?=er)", mark, text)


def moses(text, **options):
    return MOSES.tokenize(text, return_str=True, **options)


def treebank(text):
    return " ".join(TreebankWordTokenizer().tokenize(text, convert_parentheses=True))


def scored(outputs, references, protocol="bleu", taught=None):
    settings = ScoringSettings.parse({"protocols": [protocol]}, "params.yaml")
    scores, _ = score_outputs(outputs, [[text] for text in references], None, settings, "k", taught=taught)
    return [score.value for score in scores], scores[0].signature.partition(" cleaned:")[2]


def by_sacrebleu(outputs, references):
    metrics = sacrebleu.corpus_bleu, sacrebleu.corpus_chrf
    return pytest.approx([metric(outputs, [references]).score for metric in metrics])


LEFTOVERS = [
    ("subwords", pieces("@@ ")),
    ("subwords", pieces(" ##")),
    ("subwords", pieces("￭ ")),
    ("subwords", lambda text: pieces(" ")(f"▁{text.replace(' ', ' ▁')}").replace("ñ", " <0xC3> <0xB1> ")),
    ("subwords", lambda text: pieces(" ")(f"{text} ".replace(" ", "</w> "))),
    (
        "subwords",
        lambda text: pieces(" ")(" ".join(piece for piece, _ in ByteLevel().pre_tokenize_str(text))),
    ),
    ("subwords", lambda text: text.replace(" ", " Ġ")),
    ("special-tokens", "<pad> {}</s> <pad><pad>".format),
    ("special-tokens", "[CLS] {} [SEP] [PAD]".format),
    ("special-tokens", "</s>deu_Latn {}</s>".format),
    ("special-tokens", "{}</s> de_DE".format),
    ("special-tokens", "<|im_start|>assistant {}<|im_end|>".format),
    ("special-tokens,subwords", lambda text: f"<s> {pieces('@@ ')(text)} </s>"),
    ("colours", "\x1b[32m{}\x1b[0m".format),
    ("unicode", lambda text: unicodedata.normalize("NFD", text)),
    ("unicode", lambda text: pieces("\xad")(text).replace(" ", " \u200b")),
    ("unicode", lambda text: text.replace(" ", "\u200b")),
    ("", lambda text: text.replace(" ", "\xa0")),
]


@pytest.mark.parametrize(("name", "soil"), [*LEFTOVERS, ("sentence-marks", "<t> {} </t> <S_SEP>".format)])
def test_leftovers_go_from_whichever_side_has_them(name, soil, capsys):
    outputs, references = (list(map(soil, texts)) for texts in (OUTPUTS, REFERENCES))
    for sides in ((outputs, REFERENCES), (OUTPUTS, references), (outputs, references)):
        assert scored(*sides) == (by_sacrebleu(OUTPUTS, REFERENCES), name)
    assert scored(outputs, REFERENCES, "rouge")[0] == scored(OUTPUTS, REFERENCES, "rouge")[0]
    assert capsys.readouterr().err == ""


def test_one_leftover_is_enough_if_the_other_side_has_none():
    outputs = [pieces("@@ ")(OUTPUTS[0]), f"{OUTPUTS[1]}</s>", OUTPUTS[2]]
    assert scored(outputs, REFERENCES)[0] == by_sacrebleu(OUTPUTS, REFERENCES)


def test_a_test_sets_stray_character_stays():
    outputs, references = OUTPUTS * 40, [*REFERENCES * 39, *REFERENCES[:2], "We don't sell pep\xadper."]
    assert scored(outputs, references) == (by_sacrebleu(outputs, references), "")


@pytest.mark.parametrize(
    "line",
    [
        "Write to ann@example.org or @@ann, at 3 @ 5.",
        "@@ -1,2 +1,2 @@ ## Usage of C## and a ##tag",
        "The load was ▁▂▃ and the gap is ▁▁▁.",
        "Ġorġ u Ġanni marru l-Ġermanja.",
        "Each text ends in </s>",
        "It costs <s>five</s> four euros.",
        "An <unk> or [MASK] is a word, and so is en_US",
        "Il a dit\u202f: «\xa0oui\xa0» à R&amp;D.",
        "می\u200cخواهم بروم",
    ],
)
def test_a_texts_own_marks_stay(line):
    outputs, references = [*OUTPUTS, line], [*REFERENCES, line]
    assert scored(outputs, references) == (by_sacrebleu(outputs, references), "")


@pytest.mark.parametrize(
    "split",
    [
        moses,
        lambda text: moses(text, escape=False, aggressive_dash_splits=True),
        treebank,
        lambda text: " ".join(re.findall(r"[\w-]+|\S", text)),
    ],
)
def test_tokenised_text_is_joined_unless_both_sides_are_alike(split):
    outputs, references = (list(map(split, texts)) for texts in (OUTPUTS, REFERENCES))
    plain = by_sacrebleu(OUTPUTS, REFERENCES), "tokenisation"
    assert scored(outputs, REFERENCES) == plain and scored(OUTPUTS, references) == plain
    assert scored(outputs, references) == (by_sacrebleu(outputs, references), "")
    assert scored(outputs, REFERENCES, "rouge")[0] == scored(OUTPUTS, REFERENCES, "rouge")[0]


def test_two_tokenisers_or_escapes_alone_are_a_difference_too():
    plain = by_sacrebleu(OUTPUTS, REFERENCES)
    assert scored(list(map(moses, OUTPUTS)), list(map(treebank, REFERENCES))) == (plain, "tokenisation")
    assert scored([text.replace("'", "&#39;") for text in OUTPUTS], REFERENCES) == (plain, "escapes")


@pytest.mark.parametrize(
    ("tokenised", "plain"),
    [
        ("Aujourd&apos; hui , l&apos; homme n&apos; est pas là .", "Aujourd'hui, l'homme n'est pas là."),
        ("나는 오늘 밥을 먹었다 .", "나는 오늘 밥을 먹었다."),
        ("外面 正在 下 大雨 ， 带上 伞 。", "外面正在下大雨，带上伞。"),
    ],
)
def test_other_languages_are_joined_by_their_own_rules(tokenised, plain):
    assert scored([plain], [tokenised]) == (pytest.approx([100, 100]), "tokenisation")


@pytest.mark.parametrize("protocol", ["iwslt-seqdiffuseq", "iwslt-dinoiser", "xsum", "cnndm"])
def test_protocols_for_tokenised_text_get_it_as_it_is(protocol):
    assert scored(OUTPUTS, list(map(treebank, REFERENCES)), protocol)[1] == ""


@pytest.mark.parametrize("soil", [pieces("@@ "), "{} <extra_id_0>".format, pieces("\xad"), moses])
def test_a_models_outputs_lose_only_the_marks_that_it_was_taught(soil):
    outputs, references = (list(map(soil, texts)) for texts in (OUTPUTS, REFERENCES))
    for taught in ((), REFERENCES):
        assert scored(outputs, REFERENCES, taught=taught) == (by_sacrebleu(outputs, REFERENCES), "")
    assert scored(outputs, REFERENCES, taught=references) == scored(outputs, REFERENCES)
    for written in (outputs, OUTPUTS):
        assert scored(written, references, taught=()) == scored(written, references)


def test_an_outside_systems_file_is_read_as_the_command_reads_it(tmp_path):
    (path := tmp_path / "theirs").write_text(
        "".join(f"{row}: {OUTPUTS[row]}\n" for row in (2, 0, 1)), "utf-8"
    )
    system = Outside(name="it", dataset="toy", split="test", file=str(path), digest="")
    assert outside_outputs(system, [Example("", [text]) for text in REFERENCES], "files") == OUTPUTS
