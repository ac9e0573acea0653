"""Cards that this machine lacks, as torch would describe them."""

from contextlib import nullcontext

import pytest
import torch

import tiny
from ardiff.core.errors import UserError
from ardiff.nn.devices import bucket, card_kernels, describe, pick_device, pick_precision


@pytest.fixture
def card(monkeypatch):
    def install(capability):
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        answers = {
            "is_available": True,
            "get_arch_list": ["sm_75", "sm_90", "compute_120"],
            "device_count": 1,
        }
        for name, answer in (
            answers | {"get_device_capability": capability, "get_device_name": "V100"}
        ).items():
            monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)

    return install


def test_a_card_that_torch_has_code_for_is_taken_in_silence(card, capsys):
    card((8, 6))
    assert pick_device() == torch.device("cuda", 0) and not capsys.readouterr().err


def test_a_card_that_is_too_old_is_named_with_the_remedy(card, capsys):
    card((7, 0))
    assert pick_device().type != "cuda"
    assert "as old as the V100. Install a build" in capsys.readouterr().err
    with pytest.raises(UserError, match="as old as the V100"):
        pick_device("cuda")


def test_a_driver_without_a_usable_card_is_named(tmp_path, monkeypatch, capsys):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    pick_device()
    assert "there is an NVIDIA driver" in capsys.readouterr().err


def test_an_accelerator_sees_few_lengths_and_little_padding():
    padded = {length: bucket(length, 512, torch.device("cuda")) for length in range(1, 513)}
    assert len(set(padded.values())) <= 20
    assert all(
        length <= width <= min(512, max(length + 7, 1.25 * length)) for length, width in padded.items()
    )


@pytest.mark.parametrize(("features", "fastest"), [({"avx2": True}, "fp32"), ({"avx512_bf16": True}, "bf16")])
def test_the_fastest_precision_is_bf16_only_on_a_cpu_that_has_it(monkeypatch, features, fastest):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    chosen = [pick_precision(name, torch.device("cpu")) for name in ("auto", "fastest")]
    assert chosen == ["fp32", fastest]
    # `auto` takes it only to train, and only a wide network.
    narrow, wide = tiny.model(), tiny.model(width=128, encoder_layers=1, decoder_layers=1)
    assert wide.precision_for("auto", training=True) == fastest
    assert wide.precision_for("auto") == narrow.precision_for("auto", training=True) == "fp32"


def test_a_callers_own_tf32_setting_is_overruled_and_then_restored(monkeypatch):
    matmul = torch.backends.cuda.matmul
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        with card_kernels("fp32", torch.device("cuda")):
            assert matmul.fp32_precision == "ieee"
        assert matmul.fp32_precision == "tf32"
    finally:
        matmul.fp32_precision = before


def test_processors_of_one_name_are_told_apart_by_their_instructions(monkeypatch):
    def described(instructions):
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
        return describe(tiny.CPU)

    assert " (AVX2), " in described("AVX2") and " (AVX512), " in described("AVX512")
    assert described("DEFAULT") == described("AVX2").replace(" (AVX2)", "")
