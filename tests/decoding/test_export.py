"""An export must change no text, and must never be used with other weights."""

import json
import pickle
import shutil
import sys
import zipfile

import pytest
import torch

import ardiff
import tiny
from ardiff.decoding.export.runtime import FILE
from ardiff.decoding.export.to_onnx import export
from ardiff.decoding.generator import Generator
from ardiff.models.storage import save_model
from tiny import SENTENCES

TOKENIZER = tiny.tokenizer()
SOURCES = [*SENTENCES, "", " ".join(SENTENCES * 9)]
PLAIN = {
    "name": "ardiff-plus",
    "alignment_free": False,
    "self_conditioning": False,
    "neighbour_mixing": False,
}
UNSIZED = {"name": "ardiff-plus", "predicted_length": False, "relative_positions": False}


def untrained(family):
    model = tiny.sensitive(tiny.model(family, TOKENIZER.vocab_size, encoder_layers=1))
    with torch.no_grad():
        if family in ("transformer", "block-diffusion"):
            model.output_bias[TOKENIZER.end] += 2  # so that texts end at different positions
        elif hasattr(model, "write_only"):
            model.write_only(torch.arange(4, TOKENIZER.vocab_size, 2))
    return model


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folders = {}

    def folder(family):
        if str(family) not in folders:
            folders[str(family)] = made = tmp_path_factory.mktemp("model")
            save_model(made, untrained(family), TOKENIZER)
            export(made, ["fp32", "int8"] if family == "transformer" else ["fp32"])
        return folders[str(family)]

    return folder


def pools(generator, sources, k, sampler=None, steps=3, **settings):
    return list(generator.pools(sources, k, generator.request(sampler, steps, settings)))


@pytest.mark.parametrize(
    ("family", "how"),
    [
        ("ardiff-plus", {"k": 1, "steps": 1}),
        ("ardiff-plus", {"k": 3, "blank_penalty": -4.0, "seed": 5}),
        ("ardiff-plus", {"k": 2, "sampler": "ddim", "round_every_step": False}),
        (PLAIN, {"k": 2, "noise_temperature": 1.0}),
        (UNSIZED, {"k": 2}),
        ("transformer", {"k": 1}),
        ("transformer", {"k": 4}),
        ("transformer", {"k": 3, "sampler": "nucleus"}),
        ("block-diffusion", {"k": 1}),
        ("block-diffusion", {"k": 3, "temperature": 1.0, "draft_length": 1}),
        ("block-diffusion", {"k": 2, "sampler": "beam"}),
    ],
    ids=str,
)
def test_an_export_gives_the_same_texts_without_running_torchs_layers(exported, family, how, monkeypatch):
    expected = pools(Generator(untrained(family), TOKENIZER), SOURCES, **how)
    assert len({text for pool in expected for text in pool}) > 3
    generator = ardiff.load(exported(family), "cpu")
    assert generator.engine() == "onnxruntime"
    monkeypatch.delattr(torch.nn.functional, "linear")
    assert pools(generator, SOURCES, **how) == expected
    assert pools(generator, SOURCES[1:2], **how) == expected[1:2]


def test_each_precision_uses_only_its_own_graphs(exported):
    both, exact_only = (ardiff.load(exported(family), "cpu") for family in ("transformer", "ardiff-plus"))
    assert [both.engine(precision) for precision in ("int8", "bf16")] == ["onnxruntime", "torch"]
    assert exact_only.engine("int8") == "torch"
    lossy, exact = both.generate(SOURCES, precision="int8"), both.generate(SOURCES)
    assert sum(one[:2] == other[:2] for one, other in zip(lossy, exact, strict=True)) >= len(SOURCES) - 2
    with zipfile.ZipFile(exported("transformer") / FILE) as archive:
        assert b"MatMulInteger" in archive.read("int8/advance.onnx")


def test_a_generator_that_has_been_used_can_be_sent_to_another_process(exported):
    generator = ardiff.load(exported("ardiff-plus"), "cpu")
    texts = generator.generate(SENTENCES, steps=2)
    assert pickle.loads(pickle.dumps(generator)).generate(SENTENCES, steps=2) == texts


def rewrite(folder, name, change):
    with zipfile.ZipFile(folder / FILE) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(folder / FILE, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def test_block_diffusion_drafts_in_torch_if_its_export_is_from_before_it_had_those_graphs(
    exported, tmp_path, capsys
):
    folder = shutil.copytree(exported("block-diffusion"), tmp_path / "model")
    earlier = {"graphs": {"fp32": ["encode", "advance"]}}
    rewrite(folder, "index.json", lambda index: json.dumps(json.loads(index) | earlier))
    generator = ardiff.load(folder, "cpu")
    assert generator.generate(SENTENCES) == ardiff.load(exported("block-diffusion"), "cpu").generate(
        SENTENCES
    )
    assert generator.engine() == "onnxruntime" and not capsys.readouterr().err


@pytest.mark.parametrize("how", [{"sampler": "unchecked-drafts", "confidence": 0.0}, {"prefix": "er liest"}])
def test_rounded_drafts_never_reach_the_text(exported, how):
    expected = Generator(untrained("block-diffusion"), TOKENIZER).generate(SOURCES, **how)
    assert ardiff.load(exported("block-diffusion"), "cpu").generate(SOURCES, **how) == expected


def retrain(folder, _):
    save_model(folder, tiny.sensitive(untrained("transformer")), TOKENIZER)


def truncate(folder, _):
    (folder / FILE).write_bytes((folder / FILE).read_bytes()[:5000])


def change_a_graph(folder, _):
    weights = untrained("transformer").encoder.norm.weight.detach().numpy()
    rewrite(
        folder, "fp32/encode.onnx", lambda graph: graph.replace(weights.tobytes(), (2 * weights).tobytes())
    )


def come_from_the_future(folder, _):
    rewrite(folder, "index.json", lambda index: json.dumps(json.loads(index) | {"format": 99}))


def uninstall(_, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (retrain, "made from other weights. Make it again with: ardiff export"),
        (truncate, "not a zip file. Make it again"),
        (change_a_graph, "'encode' disagrees with the model"),
        (come_from_the_future, "Upgrade ardiff"),
        (uninstall, "pip install onnx onnxruntime"),
    ],
)
def test_an_unusable_export_is_left_aside_with_one_warning(
    exported, tmp_path, capsys, monkeypatch, spoil, message
):
    folder = shutil.copytree(exported("transformer"), tmp_path / "model")
    spoil(folder, monkeypatch)
    generator = ardiff.load(folder, "cpu")
    texts = [generator.generate(SENTENCES, seed=seed) for seed in range(2)]
    assert capsys.readouterr().err.count(message) == 1
    (folder / FILE).unlink()
    assert texts == [ardiff.load(folder, "cpu").generate(SENTENCES)] * 2


def test_a_family_that_offers_no_export_says_so(tmp_path):
    save_model(tmp_path, untrained("cmlm"), TOKENIZER)
    with pytest.raises(ardiff.UserError, match="the cmlm family offers no export"):
        export(tmp_path)
    assert not (tmp_path / FILE).exists()


def test_a_generator_carries_nothing_over_from_one_call_to_the_next(capsys):
    model = untrained("ardiff-plus")
    reused, calls = (
        Generator(model, TOKENIZER),
        [{}, {}, {"seed": 1}, {"steps": 2}, {"blank_penalty": -9.0}, {}],
    )
    texts = [reused.generate(SOURCES, **{"steps": 3} | call) for call in calls]
    assert capsys.readouterr().err.count("1 of 7 sources were cut") == len(calls)
    assert texts == [Generator(model, TOKENIZER).generate(SOURCES, **{"steps": 3} | call) for call in calls]
    assert len(set(map(tuple, texts))) == 4
