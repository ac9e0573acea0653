import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from sacremoses import MosesDetokenizer, MosesTokenizer

from ardiff.core.errors import UserError
from ardiff.metrics.diagnostics import diagnose
from ardiff.metrics.settings import ScoringSettings
from scoring import score

WORDS = st.sampled_from(["a", "a", "The", "the", "cat,", "3.5"])
OUTPUT = st.lists(WORDS, max_size=8).map(" ".join)
REFERENCE = st.lists(WORDS, min_size=1, max_size=8).map(" ".join)


@given(st.lists(st.tuples(OUTPUT, REFERENCE, OUTPUT), min_size=1, max_size=5), st.booleans())
def test_bleu_and_chrf_equal_sacrebleu(rows, lowercase):
    outputs, first, second = map(list, zip(*rows, strict=True))
    scores = score("bleu", outputs, [row[1:] for row in rows], lowercase=lowercase)
    for name, metric in {
        "bleu": sacrebleu.BLEU(lowercase),
        "chrf": sacrebleu.CHRF(lowercase=lowercase),
    }.items():
        expected = metric.corpus_score(outputs, [first, [text or None for text in second]])
        assert scores.measures[name].value == pytest.approx(expected.score)
        assert str(metric.get_signature()) in scores.signature


@pytest.mark.parametrize(("language", "tokenizer"), [("zh", "zh"), ("zh-CN", "zh"), ("ja", "char")])
def test_the_language_picks_the_tokenizer(language, tokenizer):
    output, reference = "今天天气很好，我们去公园。", "今天天气不错，我们去公园。"
    expected = sacrebleu.corpus_bleu([output], [[reference]], tokenize=tokenizer).score
    assert expected > 30
    assert score("bleu", [output], [[reference]], language=language).measures["bleu"].value == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("language", "codes"),
    [
        ("en", "ja-en JA-EN zh_en th-en jpn-eng zh-CN-en zho_Hans-eng_Latn en-US en-gb en-in en-DE en_XX"),
        ("zh", "en-zh en-ZH en-zh-CN eng_Latn-zho_Hans zh-CN zh-cn zh-tw zh-mo zh-Hant zh-Hant-TW zh-yue"),
        ("de", "en-de de-DE de-ch de-AT"),
        ("pt", "en-pt pt-BR pt-br en-pt-BR"),
        ("fr", "fr-CA fr-ca fr-be"),
        ("es", "es-419 es-ar"),
    ],
)
def test_a_pair_names_its_target_and_a_region_is_no_language(language, codes):
    for code in codes.split():
        assert ScoringSettings.parse({"language": code}, "params.yaml").language == language, code


def test_a_blank_reference_does_not_excuse_a_short_output():
    references = [["a b c d e f g h i j k l", " "]]
    assert score("bleu", ["a b c d"], references).measures["bleu"].value == pytest.approx(13.5335, abs=1e-4)


@pytest.mark.parametrize(("language", "dinoiser_tokenizer"), [("en", "13a"), ("de", "intl")])
def test_the_iwslt_settings_follow_their_definitions(language, dinoiser_tokenizer):
    texts = [
        "it &apos;s a „ well-known “ idea , isn &apos;t it ?",
        "it &apos;s an „ old “ idea , isn &apos;t it ?",
    ]
    join, split = MosesDetokenizer(language).detokenize, MosesTokenizer(language).tokenize
    values = []
    for protocol, prepare, tokenizer in [
        ("iwslt-seqdiffuseq", split, "13a"),
        ("iwslt-dinoiser", str.split, dinoiser_tokenizer),
    ]:
        output, reference = (join(prepare(text)) for text in texts)
        values.append(score(protocol, texts[:1], [texts[1:]], language=language).measures["bleu"].value)
        assert values[-1] == pytest.approx(
            sacrebleu.corpus_bleu([output], [[reference]], tokenize=tokenizer).score
        )
    assert values[0] > values[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("bleu", ["a", "b"], [["a"]]), "2 outputs but 1"),
        (("bleu", ["a"], [[" "]]), "no reference text"),
        (("blue", ["a"], [["a"]]), "Did you mean 'bleu'"),
    ],
)
def test_unusable_input_is_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        score(*arguments)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"protocols": ["bleu", "cnn-dm"]}, "protocols.1.*Did you mean 'cnndm'"),
        ({"protocols": [{"name": "bleu", "lowercas": True}]}, "protocols.0.*Did you mean 'lowercase'"),
        ({"protocols": ["bleu", {"name": "bleu"}]}, "only once"),
        ({"protocols": []}, "at least one"),
        ({"language": "German"}, "language: .*not a language code"),
    ],
)
def test_settings_name_the_mistake(given, message):
    with pytest.raises(UserError, match=message):
        ScoringSettings.parse(given, "params.yaml").chosen("params.yaml")


def test_shared_keys_reach_the_protocols_that_declare_them():
    protocols = ["rouge", {"name": "bleu", "language": "fr"}, "xsum"]
    given = {"protocols": protocols, "language": "de", "lowercase": True, "drop_repeats": True}
    stored = ScoringSettings.parse(given, "params.yaml").model_dump()
    rouge, bleu, xsum = ScoringSettings.parse(stored, "plan").chosen("plan").values()
    assert (rouge.language, rouge.drop_repeats, xsum.drop_repeats) == ("de", True, True)
    assert (bleu.language, bleu.lowercase) == ("fr", True)


def test_diagnostics():
    assert diagnose(["a a a b", " ", "b"], [["w x y z", "w x", ""], ["w x y z"], ["x y z"]]) == pytest.approx(
        {"length_ratio": 5 / 10, "empty_rate": 100 / 3, "repeat_rate": 40}
    )
