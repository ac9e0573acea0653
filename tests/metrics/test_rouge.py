import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from ardiff.metrics.summaries import with_separators, without_repeats
from ardiff.reading.lines import read_lines
from scoring import score

PIECES = ["The ", "cats ", "cat ", "running ", "runs ", "£5m ", "it’s ", "U.S. ", "a_b ", "3.5", "-", "\n"]
ENGLISH = st.lists(st.sampled_from(PIECES), max_size=15).map("".join)


def values(protocol, outputs, references, **options):
    scores = score(protocol, outputs, [[text] for text in references], **options)
    return [measure.value for measure in scores.measures.values()]


def split_like_bert(text):
    pieces = BertPreTokenizer().pre_tokenize_str(BertNormalizer().normalize_str(text))
    return " ".join(piece for piece, _ in pieces)


@pytest.mark.parametrize(
    ("protocol", "lcs"), [("rouge", "rougeL"), ("xsum", "rougeL"), ("cnndm", "rougeLsum")]
)
@given(output=ENGLISH, references=st.lists(ENGLISH.filter(str.strip), min_size=1, max_size=3))
def test_english_equals_rouge_score(protocol, lcs, output, references):
    expected = RougeScorer(["rouge1", "rouge2", lcs], use_stemmer=True).score_multi(references, output)
    measures = score(
        protocol, [output.replace("\n", " <S_SEP> ")], [references], stemmer="rouge-score"
    ).measures
    assert [m.value for m in measures.values()] == pytest.approx(
        [100 * s.fmeasure for s in expected.values()]
    )


@pytest.mark.parametrize(
    ("output", "reference"),
    [
        ("Кошка спит на диване.", "кошка спит на полу"),
        ("बिल्ली कुर्सी पर सोई।", "बिल्ली कुर्सी पर साई"),
        ("我喜欢猫。", "我喜欢狗"),
        (unicodedata.normalize("NFD", "größe über café bär"), "größe über café bar"),
    ],
)
def test_other_scripts_with_one_word_of_four_wrong(output, reference):
    assert values("rouge", [output], [reference]) == pytest.approx([75, 200 / 3, 75])


@pytest.mark.parametrize(
    ("output", "reference", "by_perl", "by_rouge_score"),
    [
        ("children", "child", 100, 0),
        ("went", "go", 100, 0),
        ("ran", "run", 0, 0),  # words of three letters are left alone
        ("news", "new", 100, 0),  # NLTK's own rules keep these apart
        ("taken", "taking", 100, 0),
        ("arose", "arise", 0, 0),  # a base form is not stemmed further, and "arise" becomes "aris"
    ],
)
def test_the_published_protocols_stem_like_the_perl_tool(output, reference, by_perl, by_rouge_score):
    for protocol in ("xsum", "cnndm"):
        assert values(protocol, [output], [reference])[0] == by_perl
        assert values(protocol, [output], [reference], stemmer="rouge-score")[0] == by_rouge_score
    assert "stem:perl-1.5.5" in score("xsum", [output], [[reference]]).signature


def test_only_english_is_stemmed():
    assert values("rouge", ["hauses"], ["hause"])[0] == 100
    assert values("rouge", ["hauses"], ["hause"], language="de")[0] == 0


def test_cnndm_is_summary_level_and_undoes_berts_splitting():
    first, second = "the u.s. does n't pay $ 1,000 .", "a 5-year-old 's dog won 3.5 ."
    output = split_like_bert(f"{second} <S_SEP> {first}")
    assert "< s _ sep >" in output
    assert values("cnndm", [output], [f"{first} <S_SEP> {second}"])[2] == 100
    assert values("xsum", [output], [f"{first} <S_SEP> {second}"])[2] < 60


@pytest.mark.parametrize(
    "sentences",
    [
        ["he said `` it is 3.5 . ''", "the u.s. did not .", "why ?"],
        ["Mr. Lee met Dr. J. Roy in the U.S. Senate.", 'She said "no."', "It was 2015.", "Why?"],
        ["他说：「下雨了。」", "真的！"],
    ],
)
def test_sentences_by_punctuation(sentences):
    assert with_separators(" ".join(sentences)).split("\n") == sentences


def test_dropping_short_and_repeated_sentences():
    kept = ["a b c d e f g h i j", "a b c d e f g x y z"]  # 70% seen is still kept
    dropped = ["one two three .", split_like_bert("u.s. 5-year-old 's 1,000"), "a b c d e f x y q r"]
    summary = "<S_SEP>".join([*kept, *dropped])
    assert without_repeats(summary).split("\n") == kept
    assert values("cnndm", [summary], ["\n".join(kept)], drop_repeats=True) == [100] * 3
    assert values("cnndm", [summary], ["\n".join(kept)])[0] < 70


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "output", "published"),
    [
        ("xsum", "ptgen.out.gz", [29.70, 9.21, 23.24]),
        ("cnndm", "pointer-gen-cov.out.gz", [39.53, 17.28, 36.38]),
    ],
)
def test_published_scores_of_the_perl_tool(data_dir, protocol, output, published):
    outputs, references = (read_lines(data_dir / protocol / name) for name in (output, "test.ref.gz"))
    assert values(protocol, outputs, references) == pytest.approx(published, abs=0.05)


def test_real_references_survive_berts_splitting(data_dir):
    references = read_lines(data_dir / "cnndm" / "sample.tgt.gz")
    assert min(values("cnndm", list(map(split_like_bert, references)), references)) > 99.5
