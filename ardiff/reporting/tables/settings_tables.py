"""The paper's Table 1, as it was run."""

from typing import Any

import pandas as pd

from ardiff.reporting.analysis.names import dataset_label, settings_label
from ardiff.reporting.layout.document import Cell, Table, number, runs
from ardiff.results.scores import Results, TrainedModel

_LAYERS = ("encoder_layers", "decoder_layers")


def _cell(value: Any) -> Cell:
    if value is None or isinstance(value, str):
        return Cell(value or "")
    if isinstance(value, bool | dict | list):
        return Cell(str(value).lower())
    return number(value, "g" if isinstance(value, float) else ",")


def _table(name: str, title: str, caption: str, rows: list[dict[str, Cell]], notes: list[str]) -> Table:
    """With every column that some row fills, and the runs last."""
    frame = pd.DataFrame(rows).map(lambda cell: cell if isinstance(cell, Cell) else Cell())
    frame["Run"] = frame.pop("Run")
    frame = frame.loc[:, frame.map(lambda cell: bool(cell.text)).any()]
    header = list(frame.columns)
    prose = {header.index("Options"): 0.45} if "Options" in header else {}
    return Table(name, title, caption, header, frame.to_numpy().tolist(), notes, prose=prose)


def _teacher(model: TrainedModel) -> Cell:
    if not (teacher := model.teacher):
        return Cell()
    return Cell(
        f"{teacher.model}: {', '.join(part for part in ('outputs', 'weights') if getattr(teacher, part))}"
    )


def _training(model: TrainedModel) -> dict[str, Cell]:
    known = {} if model.imported else model.training
    known = {"steps": 0} if known.get("steps") == 0 else known
    keys = {
        "Optimiser": "optimizer",
        "Rate": "learning_rate",
        "Schedule": "schedule",
        "Warm-up": "warmup_steps",
        "Batch": "batch_size",
        "Accumulation": "accumulation",
        "Updates": "steps",
    }
    minutes = None if model.training_seconds is None else model.training_seconds / 60
    return {
        **{title: _cell(known.get(key)) for title, key in keys.items()},
        "Seed": Cell() if model.imported else number(model.seed, "d"),
        "Minutes": number(minutes, ",.1f"),
        "Teacher": _teacher(model),
        "Start": _cell(model.start or model.checkpoint),
    }


def _part(part: dict[str, Any] | None) -> Cell:
    """Its name and its settings, but for the anchor, which has a column."""
    settings = {key: value for key, value in (part or {}).items() if key not in ("name", "anchor")}
    return Cell(", ".join(filter(None, [part["name"] if part else "", settings_label(settings)])))


def layers(model: TrainedModel) -> str:
    return " + ".join(str(model.network[key]) for key in _LAYERS if key in model.network)


def _network(model: TrainedModel) -> dict[str, Cell]:
    network = {key: value for key, value in model.network.items() if key not in _LAYERS}
    return {
        "Family": Cell(model.label),
        "Parameters": number(model.parameters),
        "Layers": Cell(layers(model)),
        **{key.capitalize(): _cell(network.pop(key, None)) for key in ("width", "heads", "dropout")},
        "Embedding": _cell(network.pop("embedding_size", None)),
        "Vocabulary": number(model.vocab_size),
        "Source": number(model.source_length),
        "N": number(model.target_length),
        "T": _cell(network.pop("timesteps", None)),
        "Anchor": _cell(model.anchor),
        **{key.replace("_", " ").capitalize(): _cell(value) for key, value in network.items()},
    }


def _method(model: TrainedModel) -> dict[str, Cell]:
    return {
        "Noise schedule": _part(model.noise_schedule),
        "Timestep function": _part(model.timestep_function),
        "Options": Cell(settings_label(model.options)),
    }


def settings_tables(name: str, run: Results, key: str) -> list[Table]:
    """The training and the networks of the models of data set `key`."""
    models = {model_name: model for model_name, model in run.models.items() if model.dataset == key}
    if not models:
        return []
    data = dataset_label(run.datasets[key])
    hardware = dict.fromkeys(model.hardware for model in models.values() if not model.imported)
    notes = [f"Trained on: {'; '.join(hardware)}."] if hardware else []
    notes += [f"{n} was imported, so its training is unknown." for n, m in models.items() if m.imported]
    notes += [f"{n} repeats {m.repeats} with another seed." for n, m in models.items() if m.repeats]
    tables = [
        _table(
            f"{name}-settings",
            "Training settings (paper: Table 1)",
            f"{data}. The settings that were run.",
            [{"Model": Cell(n), **_training(m), "Run": runs(m.run_id)} for n, m in models.items()],
            notes,
        ),
        _table(
            f"{name}-networks",
            "Networks",
            f"{data}. Source and N are length limits in tokens; the anchor is in multiples of N.",
            [{"Model": Cell(n), **_network(m), "Run": runs(m.run_id)} for n, m in models.items()],
            [],
        ),
        _table(
            f"{name}-options",
            "Schedules and options",
            f"{data}. The settings of each model's family.",
            [{"Model": Cell(n), **_method(m), "Run": runs(m.run_id)} for n, m in models.items()],
            [],
        ),
    ]
    return [table for table in tables if set(table.header) - {"Model", "Run"}]
