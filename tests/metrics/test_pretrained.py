"""Fluency against the transformers library's own loss, and BERTScore against its authors' package."""

import json
import math
import shutil
import sys
from pathlib import Path

import bert_score
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from ardiff.cli.score import score as command
from ardiff.core.errors import UserError
from ardiff.metrics import networks
from ardiff.metrics.judging import judging_on
from ardiff.metrics.protocols import _pretrained
from checkpoints import folder
from judges import entry, judge
from scoring import protocol, score

OUTPUTS = ["A dog runs.", "A girl a in d of people by wearing.", "Ünï <unk>", "A dog runs.", "x"]
REFERENCES = [
    ["A dog is running.", "The dog runs across a meadow."],
    ["A girl stands in a crowd of people."],
    ["Nobody knows."],
    ["Two cats sleep.", "A dog runs.", "Cats are asleep."],
    ["It rains."],
]
GERMAN = [
    "Ein Mann mit einem orangefarbenen Hut starrt auf etwas.",
    "Leute reparieren das Dach eines Hauses.",
]


def scores(name, outputs, references=None, **settings):
    return score(outputs=outputs, references=references or [[]] * len(outputs), **entry(name) | settings)


def their_likelihoods(name, texts):
    """[texts, 2]: each text's log-likelihood and tokens, one text at a time."""
    network = transformers.AutoModelForCausalLM.from_pretrained(name)
    words = transformers.AutoTokenizer.from_pretrained(name)
    rows = [torch.tensor([words.encode(words.bos_token + text)]) for text in texts]
    with torch.no_grad():
        return np.array([(ids.numel() - 1) * np.array([-network(ids, labels=ids).loss, 1]) for ids in rows])


def per_token(rows):
    return rows[:, 0].sum() / rows[:, 1].sum()


def test_fluency_is_the_librarys_loss_and_each_sources_references_weigh_as_one_text():
    found = scores("fluency", OUTPUTS, REFERENCES).values
    means = np.array([their_likelihoods(judge("gpt2"), texts).mean(axis=0) for texts in REFERENCES])
    assert found["fluency"] == pytest.approx(per_token(their_likelihoods(judge("gpt2"), OUTPUTS)), abs=1e-5)
    assert found["reference_fluency"] == pytest.approx(per_token(means), abs=1e-5)
    assert scores("fluency", OUTPUTS).values == {key: found[key] for key in ("fluency", "repeated_words")}


def test_repeated_words_count_loops_as_well_as_stutters():
    found = scores(
        "fluency", ["A dog, a dog, a dog.", "it's it's 猫猫"], [["One or two."], ["To be or not to"]]
    )
    assert found.values["repeated_words"] == pytest.approx(100 * (4 + 2) / (6 + 4))
    assert found.values["reference_repeated_words"] == pytest.approx(100 * 1 / (3 + 5))


def test_an_empty_output_counts_as_a_whole_text_of_random_tokens():
    chance, usual = -math.log(257), scores("fluency", OUTPUTS).values["fluency"]
    assert scores("fluency", ["", " \n"]).values["fluency"] == pytest.approx(chance)
    assert scores("fluency", OUTPUTS + [""] * 5).values["fluency"] == pytest.approx((usual + chance) / 2)


def test_a_special_token_in_a_text_is_only_text():
    assert scores("fluency", ["<|endoftext|>"]).measures["fluency"].statistics[0, 1] == 13


@pytest.mark.parametrize("size", [8, 9, 12, 13, 35])
def test_each_token_of_a_long_text_is_scored_once_with_over_half_a_window_before_it(size):
    name, text = judge("gpt2", 8), OUTPUTS[1][:size].replace(" ", "_")
    network = transformers.AutoModelForCausalLM.from_pretrained(name)
    ids = torch.tensor([0, *transformers.AutoTokenizer.from_pretrained(name).encode(text)])
    total = 0
    for token in range(1, size + 1):
        start = max(0, min(size, 4 * math.ceil(token / 4)) - 8)
        assert token - start > 4 or not start
        total += network(ids[None, start:token]).logits[0, -1].log_softmax(0)[ids[token]].item()
    assert scores("fluency", [text], model=name).values["fluency"] == pytest.approx(total / size, abs=1e-5)


@pytest.mark.parametrize(("window", "layer"), [(400, 1), (20, 3)])
def test_bertscore_is_that_of_its_authors_package(window, layer, capsys, monkeypatch):
    name = judge("roberta", window)
    monkeypatch.chdir(name)  # their package takes any path that holds "t5" for a T5, and this one is random
    *_, theirs = bert_score.score(OUTPUTS, REFERENCES, model_type=".", num_layers=layer, batch_size=1)
    found = scores("bertscore", [*OUTPUTS, ""], [*REFERENCES, ["It rains."]], model=name, layer=layer)
    assert found.measures["bertscore"].statistics[:, 0] == pytest.approx([*theirs.tolist(), 0], abs=1e-5)
    assert ("only the first 20 tokens" in capsys.readouterr().err) == (window == 20)


@pytest.mark.parametrize("name", ["fluency", "bertscore"])
def test_a_text_scores_the_same_alone_as_in_a_batch(name):
    together = scores(name, OUTPUTS, REFERENCES).measures[name].statistics
    alone = [
        scores(name, [o], [r]).measures[name].statistics[0] for o, r in zip(OUTPUTS, REFERENCES, strict=True)
    ]
    assert together == pytest.approx(np.array(alone), abs=1e-5)


def test_no_text_is_judged_twice_until_the_model_changes(tmp_path, monkeypatch):
    model, record = shutil.copytree(judge("gpt2"), tmp_path / "model"), tmp_path / "work/judged.sqlite"
    read, real = [], networks.LanguageModel.log_likelihoods
    monkeypatch.setattr(
        networks.LanguageModel, "log_likelihoods", lambda self, texts: read.extend(texts) or real(self, texts)
    )

    def run(outputs):
        with judging_on("cpu", record):
            return scores("fluency", outputs, [["It rains."]] * len(outputs), model=str(model))

    first = run(OUTPUTS)
    run([*OUTPUTS, "New."])
    assert run(OUTPUTS).values == first.values and sorted(read) == sorted({*OUTPUTS, "It rains.", "New."})
    weights = load_file(model / "model.safetensors")
    save_file({key: 2 * each for key, each in weights.items()}, model / "model.safetensors")
    second = run(OUTPUTS)
    assert second.signature != first.signature and second.values["fluency"] != first.values["fluency"]
    record.write_text("This is no database.")
    with pytest.raises(UserError, match=r"judged\.sqlite cannot be used.*Delete it"):
        run(OUTPUTS)


@pytest.fixture
def printed(tmp_path, capsys):
    def run(outputs, references=None, **options):
        for name, text in {"hyp": outputs, "ref": references or ""}.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        options = {"protocol": "fluency", "model": judge("gpt2"), "as_json": True} | options
        command(tmp_path / "hyp", [tmp_path / "ref"] if references else None, **options)
        return json.loads(capsys.readouterr().out)

    return run


def test_the_command_reads_outputs_and_references_alike_and_needs_no_references(printed):
    plain, tokenised = "It's a dog, I think.\nThey run.\n", "it &apos;s a dog , i think .\nthey run .\n"
    expected = per_token(their_likelihoods(judge("gpt2"), plain.lower().splitlines()))
    for texts in [(plain, tokenised), (tokenised, plain), (tokenised, tokenised), (tokenised,)]:
        found = printed(*texts, lowercase=True)
        fluencies = [value for metric, value in found["metrics"].items() if metric.endswith("fluency")]
        assert fluencies == pytest.approx([expected] * len(texts), abs=1e-5)
        assert "case:lc" in found["signature"] and "cleaned:tokenisation" in found["signature"]
    assert printed(tokenised, verbatim=True)["metrics"]["fluency"] != pytest.approx(expected, abs=1e-3)
    with_an_empty_one = printed(tokenised + "\n")["metrics"]["fluency"]
    assert with_an_empty_one == pytest.approx((2 * expected - math.log(257)) / 3, abs=1e-5)


@pytest.mark.parametrize(
    ("outputs", "options", "message"),
    [
        ("", {}, "no output to score"),
        ("a", {"protocol": "bertscore", "settings": ["layer=1"]}, "Add --ref"),
        ("a", {"protocol": "bertscore"}, "--set layer=N"),
        ("a", {"protocol": "bleu"}, "--model is for fluency and bertscore"),
        ("a", {"model": None, "lang": "en-de"}, "the language is 'de'.*gpt2, knows only English.*--model"),
        ("a", {"model": None, "lang": "zh", "protocol": "bertscore"}, "bert-base-multilingual-cased"),
        ("\n".join(GERMAN), {"model": None}, "the texts look like 'de'.*`model: NAME`"),
        ("猫坐在垫子上。", {"model": None, "lang": "en"}, "the texts look like"),
    ],
)
def test_the_command_refuses(printed, outputs, options, message):
    with pytest.raises(UserError, match=message):
        printed(outputs, **options)


@pytest.mark.parametrize("texts", [OUTPUTS, ["A dog."], ["a a a a a"], ["Hello"], ["12", "7"], [""]])
def test_short_or_poor_english_is_not_taken_for_another_language(texts):
    assert _pretrained._foreign_language(texts) is None


def test_a_model_that_would_give_a_false_score_is_refused(tmp_path):
    for name, model, settings, message in [
        ("fluency", judge("roberta"), {}, "no causal language model"),
        ("fluency", str(folder("bart")), {}, "no causal language model"),
        ("fluency", str(tmp_path), {}, "cannot be read"),
        ("bertscore", judge("gpt2"), {"layer": 1}, "no encoder"),
        ("bertscore", judge("roberta"), {"layer": 4}, "has 3 layers"),
    ]:
        with pytest.raises(UserError, match=message):
            protocol(name, model=model, **settings).pinned()
    model = Path(shutil.copytree(judge("gpt2"), tmp_path / "model"))
    for file in model.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(UserError, match="has no tokenizer"):
        scores("fluency", OUTPUTS, model=str(model))
    weights = load_file(model / "model.safetensors")
    save_file({key: each for key, each in weights.items() if ".h.2." not in key}, model / "model.safetensors")
    with pytest.raises(UserError, match="has no weights for"):
        scores("fluency", OUTPUTS, model=str(model))


def test_a_missing_extra_is_named_when_the_settings_are_read(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match=r"protocols\.0: .*needs the transformers library.*\[pretrained\]"):
        protocol("fluency")


@pytest.mark.slow
def test_real_models_agree_with_the_libraries_and_prefer_sentences_to_shuffled_words():
    causal, encoder = "distilbert/distilgpt2", "distilbert-base-uncased"
    try:
        for name in (causal, f"distilbert/{encoder}"):
            transformers.AutoConfig.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be fetched")
    sentences = ["A man in an orange hat is looking at something.", "People are fixing the roof of a house."]
    shuffled = ["hat at A is orange something. man an looking in", "the of are house. People a roof fixing"]
    found = score("fluency", shuffled, [[text] for text in sentences], model=causal)
    assert found.values["fluency"] == pytest.approx(per_token(their_likelihoods(causal, shuffled)), abs=1e-4)
    assert found.values["reference_fluency"] - 2 > found.values["fluency"] > -math.log(50257)
    assert f"model:{causal}|revision:2290a62682d06624634c1f46a6ad5be0f47f38aa" in found.signature
    layer = bert_score.utils.model2layers[encoder]
    *_, theirs = bert_score.score(OUTPUTS, REFERENCES, model_type=f"distilbert/{encoder}", num_layers=layer)
    ours = score("bertscore", OUTPUTS, REFERENCES, model=encoder).values["bertscore"]
    assert ours == pytest.approx(100 * theirs.mean().item(), abs=0.01)
