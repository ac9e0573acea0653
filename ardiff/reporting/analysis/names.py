"""What readers see in place of keys."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from ardiff.reporting.analysis.pretraining import SEEN, has_seen, short_name
from ardiff.results.scores import Dataset, Result, Results

_METRICS = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "rougeL": "ROUGE-L",
    "bleu3": "BLEU-3",
    "bleu4": "BLEU-4",
    "meteor": "METEOR",
    "cider": "CIDEr",
    "spice": "SPICE",
    "self_bleu": "Self-BLEU",
    "bertscore": "BERTScore",
    "fluency": "Fluency",
    "repeated_words": "Words used again, %",
}


def file_names(keys: Iterable[str], longest: int = 60) -> dict[str, str]:
    """A name for each key that is safe in a path and distinct on any file system."""
    names: dict[str, str] = {}
    for key in keys:
        name = re.sub("[^a-z0-9]+", "-", key.lower()).strip("-")[:longest] or "data"
        while name in names.values():
            name += "-2"
        names[key] = name
    return names


def metric_label(metric: str) -> str:
    return _METRICS.get(metric, metric)


def quality_metrics(metrics: Collection[str]) -> list[str]:
    """Those of a protocol's metrics whose mean stands for quality."""
    bleu = [metric for metric in ("bleu4", "bleu") if metric in metrics]
    return bleu[:1] or [m for m in metrics if m.startswith("rouge")] or [*metrics, "bleu"][:1]


def quality_label(metrics: list[str]) -> str:
    return "mean ROUGE" if metrics[1:] else metric_label(metrics[0])


def amount(count: float) -> str:
    """In full, or from a million on in three figures."""
    for size, word in ((1e9, "billion"), (1e6, "million")):
        if count >= size:
            return f"{float(f'{count / size:.3g}'):,g} {word}"
    return f"{count:,.0f}"


def percent(share: float) -> str:
    """In two figures, however small."""
    digits = np.format_float_positional(100 * share, 2, fractional=False, trim="-")
    return f"{digits}%"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def dataset_label(dataset: Dataset) -> str:
    unmarked = dataset.synthetic and "synthetic" not in dataset.title.lower()
    return f"{dataset.title} (synthetic)" if unmarked else dataset.title


def with_distinct_titles(results: Results) -> Results:
    """Data sets that share a corpus are told apart by their keys."""
    titles = [dataset.title for dataset in results.datasets.values()]
    renamed = {
        key: dataset.model_copy(update={"title": f"{dataset.title} ({key})"})
        for key, dataset in results.datasets.items()
        if titles.count(dataset.title) > 1
    }
    return results.model_copy(update={"datasets": results.datasets | renamed})


def describe_model(
    label: str,
    name: str,
    family: str,
    canvas: str | None,
    taught: bool,
    checkpoint: str | None = None,
    seen: bool = False,
    recipe: str | None = None,
) -> str:
    """The family's label, the model's name where that says more, and what it had besides its data."""
    start = short_name(checkpoint or name)
    details = [name] * (name != family) + [start] * (start != name)
    details += ["paper's recipe" if recipe == "paper" else f"{recipe} recipe"] * bool(recipe)
    details += [f"{canvas} canvas"] * bool(canvas) + [SEEN] * seen
    return label + f" ({', '.join(details)})" * bool(details) + " + teacher" * taught


def model_label(results: Results, name: str) -> str:
    model = results.models[name]
    canvas, recipe = model.options.get("canvas"), model.options.get("recipe")
    seen = bool(has_seen(results, name))
    return describe_model(
        model.label, name, model.family, canvas, bool(model.teacher), model.checkpoint, seen, recipe
    )


def settings_label(settings: dict[str, object]) -> str:
    """As params.yaml would give them."""
    words = {key: v if isinstance(v, str) else str(v).lower() for key, v in settings.items()}
    return ", ".join(f"{key}: {word}" for key, word in words.items())


def passes(nfe: float) -> str:
    """A count in full, and a mean to one decimal."""
    return f"{nfe:,.1f}".removesuffix(".0")


def method(result: Result) -> str:
    """The sampler, and the decoding settings that its experiment changed."""
    return result.sampler_label + (f" ({result.variant})" if result.variant else "")


def unusual_method(result: Result) -> list[str]:
    """Plain skipping goes without saying."""
    return [] if result.sampler == "skip" and not result.variant else [method(result)]


def describe_decoding(method: list[str], steps: int | None, k: int | None) -> str:
    counts = [f"{steps:,} step{'s' * (steps != 1)}"] if steps else []
    return ", ".join([*method, *counts, *([f"k = {k:,}"] if k else [])])


def decoding_label(result: Result) -> str:
    return describe_decoding(unusual_method(result), result.steps, result.k)
