"""The wrapper against the transformers library's own forward pass and search."""

import json
import pickle
import re
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file

import ardiff
import checkpoints
import tiny
from ardiff.core.errors import UserError
from ardiff.core.parts import Choice
from ardiff.core.text import one_line
from ardiff.decoding.generator import Generator
from ardiff.models.architecture import CheckpointSettings
from ardiff.models.blueprints import build_model, make_blueprint
from ardiff.models.model import Batch
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint
from ardiff.models.storage import inherit_weights, load_model, save_model, vocabulary_of
from ardiff.reading.examples import Example

KINDS = ["t5", "bart"]
SHIFT = 4


def wrapped(name, family="pretrained", target_length=14, **settings):
    checkpoint = CheckpointSettings(name=str(name), **settings)
    architecture = tiny.architecture(family, target_length).model_copy(update={"checkpoint": checkpoint})
    blueprint = make_blueprint(architecture)
    tokenizer = blueprint.checkpoint.tokenizer
    return build_model(blueprint, vocabulary_of(tokenizer)).eval(), tokenizer


def theirs(name):
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).eval()
    return network, transformers.AutoTokenizer.from_pretrained(name)


def padded(rows):
    return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)


def their_greedy_texts(name, sources, tokens, source_language=None, **options):
    network, words = theirs(name)
    if source_language:
        words.src_lang = source_language
    forced = options.get("forced_bos_token_id", network.generation_config.forced_bos_token_id) is not None
    found = network.generate(
        **words(sources, return_tensors="pt", padding=True),
        max_new_tokens=tokens + forced,
        num_beams=1,
        **options,
    )
    return [one_line(text).strip() for text in words.batch_decode(found, skip_special_tokens=True)]


def reloaded(folder, model, tokenizer):
    save_model(folder, model, tokenizer)
    return ardiff.load(folder, "cpu")


def with_generation(name, copy, **changes):
    file = shutil.copytree(name, copy) / "generation_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return copy


@pytest.mark.parametrize("shares", [True, False])
@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_cached_log_probabilities_are_those_of_the_checkpoints_full_pass(kind, shares):
    (model, tokenizer), (network, words) = (
        wrapped(checkpoints.folder(kind), prompt="er"),
        theirs(checkpoints.folder(kind)),
    )
    model.network.shares_sources = shares  # other kinds of network do not
    sources, texts = tiny.SENTENCES[:2], ["wir sehen heute", "den alten Mann", "ein Hund ja", "im Garten er"]
    source, target = (padded(tokenizer.encode(side, 48)[0]) for side in (sources, texts))
    step, rows, found = model.stepper(model.encode(Batch(source, target)), 2), torch.arange(4), []
    for position in range(4):
        parents = torch.tensor([1, 0, 3, 2]) if position == 2 else None  # as a beam search would
        rows = rows if parents is None else rows[parents]
        found.append(step(target[rows, position], parents)[rows.argsort()])
    ours, means = (
        torch.stack(found, 1),
        model.mean_log_probabilities(model.encode(Batch(source, target)), target),
    )
    for row, text in enumerate(texts):
        labels = words(text_target=text, return_tensors="pt").input_ids
        logits = network(**words(f"er {sources[row // 2]}", return_tensors="pt"), labels=labels).logits
        expected = logits[0, -4:].log_softmax(1)
        torch.testing.assert_close(ours[row, :, SHIFT:][:, :250], expected[:, :250], atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(
            ours[row, :, tokenizer.end], expected[:, words.eos_token_id], atol=1e-4, rtol=1e-4
        )
        assert (means[row] - expected.gather(1, labels[0, -4:, None]).mean()).abs() < 1e-4


@pytest.mark.parametrize("family", ["pretrained", "block-diffusion"])
@pytest.mark.parametrize("kind", [*KINDS, "untied"])
def test_greedy_search_and_checked_drafts_write_what_the_library_does(kind, family, tmp_path):
    texts = reloaded(tmp_path, *wrapped(checkpoints.folder(kind), family)).generate(tiny.SENTENCES)
    expected = their_greedy_texts(checkpoints.folder(kind), tiny.SENTENCES, 13)
    assert texts == expected and any(expected)


@pytest.mark.parametrize(
    ("kind", "source", "target", "token", "told_by"),
    [
        ("mbart", "fr_XX", "de_DE", "de_DE", "decoder_start_token_id"),
        ("mbart50", "fr_XX", "de_DE", "de_DE", "forced_bos_token_id"),
        ("nllb", "fra_Latn", "deu_Latn", "deu_Latn", "forced_bos_token_id"),
        ("nllb-legacy", "fra_Latn", "deu_Latn", "deu_Latn", "forced_bos_token_id"),
        ("m2m100", "fr", "de", "__de__", "forced_bos_token_id"),
        ("marian", None, "deu", ">>deu<<", None),
    ],
)
def test_each_kind_of_checkpoint_is_told_its_languages(kind, source, target, token, told_by, tmp_path):
    name, sources = checkpoints.multilingual(kind), tiny.SENTENCES[:3]
    told = {told_by: theirs(name)[1].convert_tokens_to_ids(token)} if told_by else {}
    marked = sources if told else [f"{token} {text}" for text in sources]
    expected = their_greedy_texts(name, marked, 7, source, **told)
    assert expected != their_greedy_texts(name, sources, 7, source)
    model = wrapped(name, target_length=8, source_language=source, target_language=target)
    assert reloaded(tmp_path / "model", *model).generate(sources) == expected and any(expected)
    assert not any(str(name).encode() in file.read_bytes() for file in tmp_path.rglob("*.*"))
    # The checkpoint's own settings may say it instead, or for Marian the source.
    own = with_generation(name, tmp_path / "own", **told)
    assert Generator(*wrapped(own, target_length=8, source_language=source)).generate(marked) == expected


@pytest.mark.parametrize(
    ("kind", "languages", "message"),
    [
        ("nllb", {"source_language": "en", "target_language": "deu_Latn"}, "source_language 'en'.*eng_Latn"),
        ("mbart50", {"target_language": "de"}, "target_language 'de'.*de_DE"),
        ("marian", {"target_language": "ita"}, "target_language 'ita'"),
        ("nllb", {"source_language": "eng_Latn"}, "Set checkpoint.target_language"),
        (None, {"target_language": "de"}, "no language codes"),
    ],
)
def test_a_wrong_language_is_refused_before_anything_is_built(kind, languages, message):
    name = checkpoints.multilingual(kind) if kind else checkpoints.folder()
    checkpoint = CheckpointSettings(name=str(name), **languages)
    with pytest.raises(ardiff.UserError, match=message):
        make_blueprint(tiny.architecture("pretrained").model_copy(update={"checkpoint": checkpoint}))


def test_banned_tokens_and_phrases_and_further_ends_act_as_in_the_library(tmp_path):
    name, sources = checkpoints.multilingual("marian"), tiny.SENTENCES
    network, words = theirs(name)
    free = network.generate(**words(sources, return_tensors="pt", padding=True), max_new_tokens=6).tolist()
    rules = {
        "bad_words_ids": [free[0][2:5], free[1][1:3], free[2][4:5]],
        "begin_suppress_tokens": [free[3][1]],
        "eos_token_id": [words.eos_token_id, words.pad_token_id],
        "suppress_tokens": [words.unk_token_id],
    }
    copy = with_generation(name, tmp_path / "copy", **rules)
    expected = their_greedy_texts(copy, sources, 13)
    assert expected != their_greedy_texts(name, sources, 13)
    for family in ("pretrained", "block-diffusion"):
        assert Generator(*wrapped(copy, family)).generate(sources) == expected


def test_added_tokens_are_read_as_the_library_reads_them_and_are_written():
    (_, tokenizer), (_, words) = wrapped(checkpoints.folder("untied")), theirs(checkpoints.folder("untied"))
    text = "<hl> ein Hund <hl> liest"
    (row,) = tokenizer.split([text])
    assert [token - SHIFT for token in row] == words(text).input_ids[:-1]
    assert tokenizer.decode([row]) == [text]


ODD = ["age < 12", "a<b", "{name}", "El niño", "<<x>> {{y}}", "x² … ½", "a\u00a0? b\tc", "a  b   < c"]
ODD += ["日本語 😀😀", "er </s> <unk> de_DE <extra_id_0>", "a <hl> b<c", "▁"]


@pytest.mark.parametrize("kind", ["untied", "bart", "mbart", "nllb", "m2m100", "marian"])
def test_every_character_of_the_data_is_written_back_with_its_spacing(kind):
    name = checkpoints.folder(kind) if kind in ("untied", "bart") else checkpoints.multilingual(kind)
    language = {"mbart": "de_DE", "nllb": "deu_Latn", "m2m100": "de"}.get(kind)
    plain = PretrainedCheckpoint(CheckpointSettings(name=str(name), target_language=language)).tokenizer
    assert plain.extended([Example("ein Hund", ["zwei Katzen"])]) == plain
    extended = plain.extended(Example("ja", [text]) for text in ODD).for_targets()
    assert extended.decode(extended.split(ODD)) == ODD
    assert extended.split(["ein Hund"]) == plain.for_targets().split(["ein Hund"])
    assert bool(extended.characters) == (kind != "bart")


def test_new_characters_are_learned_saved_and_handed_on(tmp_path, capsys):
    pairs = {"ein Hund": "er < 2", "{ ja": "x²", "} ja": "{er}"}
    examples = [Example(source, [target]) for source, target in pairs.items()]
    model, plain = wrapped(checkpoints.folder("untied"))
    model.extend(tokenizer := plain.extended(examples))
    batch = Batch(*(padded(tokenizer.encode(list(side), 14)[0]) for side in (pairs, pairs.values())))
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(50):
        optimizer.zero_grad()
        model.loss(batch, None).backward()
        optimizer.step()
    loaded = reloaded(tmp_path / "first", model, tokenizer)
    assert loaded.generate([*pairs, "ja ♥"])[:3] == list(pairs.values())
    assert "never trained on them: ♥\n" in capsys.readouterr().err

    architecture = model.architecture.model_copy(update={"family": Choice(name="block-diffusion")})
    blueprint = make_blueprint(architecture, saved=tmp_path / "first/checkpoint")
    student = build_model(blueprint, vocabulary_of(tokenizer))
    inherit_weights(student, tokenizer, tmp_path / "first")
    assert reloaded(tmp_path / "student", student, tokenizer).generate(list(pairs)) == list(pairs.values())

    longer, stored = load_model(tmp_path / "first", torch.device("cpu"))
    longer.extend(further := stored.extended([Example("ja", ["#<"])]))
    assert further.characters == f"{tokenizer.characters}#"
    assert reloaded(tmp_path / "longer", longer, further).generate(list(pairs)) == list(pairs.values())


def test_drafts_learn_to_save_passes_and_leave_the_checkpoint_as_it_was():
    teacher, student = tiny.copier("pretrained"), tiny.copier("checkpoint-drafts")
    weights = student.state_dict()
    assert all(torch.equal(weight, weights[name]) for name, weight in teacher.state_dict().items())
    sources = tiny.copying_pairs().sources
    assert tiny.decode(student, sources) == tiny.decode(teacher, sources)
    slow, quick = (
        sum(passes.sum() for *_, passes in tiny.maker(model)._batches(sources, range(1)))
        for model in (teacher, student)
    )
    assert quick < 0.6 * slow


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_folder_needs_no_checkpoint_and_holds_tied_weights_once(kind, tmp_path):
    copy = shutil.copytree(checkpoints.folder(kind), tmp_path / "copy")
    model, tokenizer = wrapped(copy)
    expected = Generator(tiny.sensitive(model), tokenizer).generate(tiny.SENTENCES, k=3)
    save_model(tmp_path / "model", model, tokenizer)
    shutil.rmtree(copy)
    loaded = ardiff.load(tmp_path / "model", "cpu")
    assert loaded.generate(tiny.SENTENCES, k=3) == expected
    assert pickle.loads(pickle.dumps(loaded)).generate(tiny.SENTENCES, k=3) == expected
    stored = load_file(tmp_path / "model/weights.safetensors")
    assert sum(weight.shape == (tokenizer.vocab_size - SHIFT, 32) for weight in stored.values()) == 1
    (tmp_path / "model/checkpoint/config.json").write_text("{}")
    with pytest.raises(ardiff.UserError, match=r"config\.json fails its checksum"):
        ardiff.load(tmp_path / "model", "cpu")


@pytest.mark.parametrize(("kind", "chosen"), [("t5", "fp32"), ("bart", "fp16")])
def test_t5_never_runs_in_fp16_which_it_overflows(kind, chosen, monkeypatch):
    model, _ = wrapped(checkpoints.folder(kind))
    with pytest.raises(UserError, match="overflows") if kind == "t5" else nullcontext():
        tiny.maker(model, precision="fp16")
    monkeypatch.setattr(type(model), "device", torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 5))
    assert model.precision_for("auto") == chosen


def test_a_library_older_than_the_extra_asks_for_is_refused(monkeypatch):
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8")
    major, minor = re.search(r'"transformers>=(\d+)\.(\d+)', project).groups()
    folder, library = checkpoints.folder(), sys.modules["transformers"]  # it replaces its own module
    monkeypatch.setattr(library, "__version__", f"{major}.{minor}.0.dev0")
    wrapped(folder)
    monkeypatch.setattr(library, "__version__", older := f"{major}.{int(minor) - 1}.3")
    with pytest.raises(UserError, match=f"transformers {major}.{minor} or newer, not {older}"):
        wrapped(folder)


def test_special_tokens_that_a_user_types_stay_text():
    _, tokenizer = wrapped(checkpoints.folder("bart"))
    assert tokenizer.decode(tokenizer.encode(["ja </s> <pad>", "ja <S_SEP> er"], 40)[0]) == [
        "ja </s> <pad>",
        "ja er",
    ]


@pytest.mark.parametrize(
    ("config", "lost", "message"),
    [
        ({"model_type": "gpt2", "is_encoder_decoder": False}, "", "is a gpt2 model"),
        ({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}, "", "cannot be read"),
        ({"max_position_embeddings": 44}, "", "source_length of at most 44"),
        ({}, "tokenizer*", "has no tokenizer"),
        ({}, "model.safetensors", "cannot be read"),
    ],
)
def test_a_checkpoint_that_cannot_serve_is_refused_with_the_cause(tmp_path, config, lost, message):
    copy = shutil.copytree(checkpoints.folder("bart"), tmp_path / "copy", ignore=shutil.ignore_patterns(lost))
    (copy / "config.json").write_text(json.dumps(json.loads((copy / "config.json").read_text()) | config))
    (copy / "mine.py").write_text("raise SystemExit('the code ran')")
    with pytest.raises(ardiff.UserError, match=message):
        wrapped(copy)


@pytest.mark.slow
def test_flan_t5_small_translates_as_the_library_does_once_it_is_saved(tmp_path):
    name, prompt = "google/flan-t5-small", "translate English to German:"
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be fetched")
    sources = ["A dog runs across the meadow.", "Two cats sleep.", "We saw the old man in the garden today."]
    model, tokenizer = wrapped(name, target_length=20, prompt=prompt)
    texts = reloaded(tmp_path, model, tokenizer).generate(sources)
    (tmp_path / "weights.safetensors").unlink()  # pytest keeps its last folders
    assert texts == their_greedy_texts(name, [f"{prompt} {source}" for source in sources], 19)
    assert texts[0].startswith("Ein ")
    extended = tokenizer.extended(Example(text, [text]) for text in ODD).for_targets()
    assert extended.decode(extended.split(ODD)) == ODD
