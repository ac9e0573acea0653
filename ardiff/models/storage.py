"""Saving and loading models. Loading runs a folder's own code only when it is trusted."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ardiff.core.code import files_reached
from ardiff.core.errors import UserError
from ardiff.core.parts import USER_PACKAGE, module_name
from ardiff.models.architecture import Architecture, Vocabulary
from ardiff.models.blueprints import build_model, make_blueprint
from ardiff.models.folder import CHECKPOINT, SETTINGS, TABLES, TOKENIZER, WEIGHTS, ModelFolder, write_folder
from ardiff.models.model import Blueprint, Model
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint
from ardiff.tokens.checkpoint_tokenizer import CheckpointTokenizer
from ardiff.tokens.tokenizer import Tokenizer


def vocabulary_of(tokenizer: Tokenizer) -> Vocabulary:
    return Vocabulary(
        size=tokenizer.vocab_size,
        start=tokenizer.start,
        end=tokenizer.end,
        mask=tokenizer.mask,
        continuations=tokenizer.continuations(),
    )


def serialise(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """Only tensors that share memory are copied first, because safetensors refuses them."""
    users = Counter(t.untyped_storage().data_ptr() for t in tensors.values())
    apart = {
        name: t.detach().to("cpu", copy=users[t.untyped_storage().data_ptr()] > 1).contiguous()
        for name, t in tensors.items()
    }
    return safetensors.torch.save(apart, metadata)


def _user_code(blueprint: Blueprint) -> dict[str, bytes]:
    """The user's files that the family and its default sampler import."""
    family, home = blueprint.family, blueprint.home
    if home is None or not family.__module__.startswith(f"{USER_PACKAGE}."):
        return {}
    files = files_reached([family.__module__, module_name("samplers", family.default_sampler, home)], home)
    return {name: path.read_bytes() for name, path in files.items() if name.startswith(f"{USER_PACKAGE}/")}


def save_model(folder: Path, model: Model, tokenizer: Tokenizer) -> None:
    files, architecture = {WEIGHTS: serialise(model.state_dict())}, model.architecture
    if checkpoint := model.blueprint.checkpoint:
        assert isinstance(tokenizer, CheckpointTokenizer)
        files |= {f"{CHECKPOINT}/{name}": content for name, content in checkpoint.files(tokenizer).items()}
        if (place := Path(checkpoint.settings.name)).is_absolute():  # which may name the user
            named = checkpoint.settings.model_copy(update={"name": place.name})
            architecture = architecture.model_copy(update={"checkpoint": named})
    else:
        files[TOKENIZER] = tokenizer.to_bytes()
    if tables := model.blueprint.tables:
        files[TABLES] = serialise(
            {name: t if t.is_floating_point() else t.short() for name, t in tables.items()}
        )
    write_folder(folder, architecture, files | _user_code(model.blueprint))


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        tensors = safetensors.torch.load_file(path)
    except SafetensorError as error:
        raise UserError(f"{path} is damaged ({error}). Copy the model again.") from None
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise UserError(
                f"{path}: {name} holds values that are not finite. Copy or train the model again."
            )
    return tensors


def read_weights(folder: ModelFolder) -> dict[str, Tensor]:
    return _read_tensors(folder.path / WEIGHTS)


def read_tokenizer(folder: ModelFolder) -> Tokenizer:
    if checkpoint := folder.architecture.checkpoint:
        return PretrainedCheckpoint(checkpoint, folder.path / CHECKPOINT).tokenizer
    return Tokenizer.load(folder.path / TOKENIZER)


def read_blueprint(folder: ModelFolder, trusted: Path | None = None) -> Blueprint:
    """`trusted` is a folder whose `parts/` may run: the model's own, or the experiment's."""
    if folder.code and trusted is None:
        raise UserError(
            f"{folder.path} brings its own Python code ({', '.join(folder.code)}), which could do anything "
            "on this machine. Read it, and if you trust it pass --trust-code, or trust_code=True in Python."
        )
    tables = None
    if folder.checksums is not None:
        tables = _read_tensors(folder.path / TABLES) if TABLES in folder.checksums else {}
    home, origin, saved = trusted if folder.code else None, folder.path / SETTINGS, folder.path / CHECKPOINT
    return make_blueprint(
        folder.architecture, origin, home=home, anchor=folder.anchor, tables=tables, saved=saved
    )


def _is_too_large(blueprint: Blueprint, vocabulary: Vocabulary, weights: Mapping[str, Tensor]) -> bool:
    """Whether the settings ask for much more than the weights hold. It takes no memory to find out."""
    architecture, network = blueprint.architecture, blueprint.architecture.network
    S, N, size = (
        architecture.source_length,
        architecture.target_length,
        network.width + network.embedding_size,
    )
    layers, held = network.encoder_layers + network.decoder_layers, sum(w.numel() for w in weights.values())
    roughly = (blueprint.levels or 0) * N + (vocabulary.size + S + N + 12 * layers * size) * size
    if roughly < 2 * held + 2**23:  # then building it is quicker than loading torch's meta device
        return False
    tables = {name: blueprint.tables[name] for name in blueprint.tables if name != "timesteps"}
    with suppress(RuntimeError, TypeError), torch.device("meta"):  # a user's family may need real values
        tables["timesteps"] = torch.empty(blueprint.levels or 0, N, dtype=torch.long)
        wanted = blueprint.family(replace(blueprint, tables=tables), vocabulary).state_dict()
        return any(name not in weights or weights[name].shape != t.shape for name, t in wanted.items())
    return False


def load_model(
    path: Path, device: torch.device, trusted: Path | None = None, changed: Architecture | None = None
) -> tuple[Model, Tokenizer]:
    """`changed` may differ from the folder's architecture in what no weight depends on, such as dropout."""
    folder = ModelFolder.open(path)
    blueprint = read_blueprint(folder, trusted)
    blueprint = replace(blueprint, architecture=changed or blueprint.architecture)
    tokenizer = blueprint.checkpoint.tokenizer if blueprint.checkpoint else read_tokenizer(folder)
    weights, vocabulary = read_weights(folder), vocabulary_of(tokenizer)
    misfit = f"{path}: {WEIGHTS} does not fit {SETTINGS} and {TOKENIZER}. Copy the whole model folder again."
    if not blueprint.checkpoint and _is_too_large(blueprint, vocabulary, weights):
        raise UserError(misfit)
    model = build_model(blueprint, vocabulary)
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        raise UserError(misfit) from None
    return model.to(device).eval(), tokenizer


def inherit_weights(student: Model, tokenizer: Tokenizer, teacher: Path) -> list[str]:
    """Start a model from another's folder. Returns the names of the weights that stay new."""
    folder, remedy = ModelFolder.open(teacher), "Set distillation: {weights: false}."
    if read_tokenizer(folder) != tokenizer:
        raise UserError(f"{teacher} has another tokenizer than its student. {remedy}")
    new = student.start_from(read_weights(folder))
    if len(new) == len(list(student.parameters())):
        raise UserError(f"{teacher} has no weights that its student's family can use. {remedy}")
    return new
