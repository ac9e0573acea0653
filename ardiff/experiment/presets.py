"""The params.yaml that `ardiff init` writes: a preset, perhaps fitted to a user's data or cut short."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from ardiff.core.commit import PACKAGE, PIPELINE
from ardiff.core.errors import UserError, suggest
from ardiff.corpus.survey import Survey
from ardiff.experiment.model_subsets import keep_models, models_needed

OWN_DATA = "own-data"
# Each result of the paper: its preset, its kind of experiment, and the models of those that it does not need.
_RESULTS: dict[str, tuple[str, str, list[str]]] = {
    "table-2": ("xsum", "main", []),
    "table-3": ("cnndm", "main", []),
    "table-4": ("iwslt14", "main", ["*-en-de", "diffusion-lm", "dinoiser"]),
    "table-5": ("iwslt14", "main", ["cnat", "seqdiffuseq"]),
    "table-6": ("commongen", "main", []),
    "table-7": ("xsum", "steps", []),
    "table-8": ("xsum", "diversity", []),
    "table-9": ("iwslt14", "anchors", []),
    "figure-2": ("xsum", "samplers", []),
    "figure-4": ("iwslt14", "candidates", []),
}


def _yaml() -> YAML:
    yaml = YAML()  # keeps comments and layout
    yaml.width = 200
    return yaml


def inline(**values: Any) -> CommentedMap:
    mapping = CommentedMap(values)
    mapping.fa.set_flow_style()
    return mapping


def read_with_comments(path: Path) -> Any:
    return _yaml().load(path)


def read_preset(name: str) -> Any:
    files = {"demo": PIPELINE / "params.yaml"} | {p.stem: p for p in sorted(PACKAGE.glob("presets/*.yaml"))}
    if name not in files:
        raise UserError(f"there is no preset '{name}'. {suggest(name, files)}")
    params = read_with_comments(files[name])
    for part in params.pop("include", []):
        _include(params, read_preset(part), f"{part}-")
    return params


def read_one_result(name: str) -> Any:
    """A paper preset, cut down to the models and experiments that one table or figure needs."""
    if name not in _RESULTS:
        raise UserError(f"--only: there is no '{name}'. {suggest(name, _RESULTS)}")
    preset, kind, needless = _RESULTS[name]
    params = read_preset(preset)
    params["preset"], experiments = name, params["experiments"]
    for key in [key for key, each in experiments.items() if each["kind"] != kind]:
        del experiments[key]
    needed = models_needed(params, [pattern for each in experiments.values() for pattern in each["models"]])
    keep_models(params, needed - models_needed(params, needless))
    return params


def _include(params: Any, part: Any, prefix: str) -> None:
    """Add another preset's entries, with a prefix that keeps its models and experiments apart."""
    for experiment in part["experiments"].values():
        experiment["models"] = [prefix + model for model in experiment["models"]]
    params.setdefault("datasets", {}).update(part["datasets"])
    for section in ("models", "experiments"):
        params.setdefault(section, {}).update({prefix + name: entry for name, entry in part[section].items()})


def to_text(params: Any) -> str:
    text = io.StringIO()
    _yaml().dump(params, text)
    return text.getvalue()


def to_plain(params: Any) -> Any:
    """As reading the written file would give it."""
    return YAML(typ="safe", pure=True).load(to_text(params))


def use_own_data(params: Any, corpus: dict[str, Any], survey: Survey) -> None:
    """Point a preset at the user's files, and choose metrics that suit them."""
    if len(params["datasets"]) > 1:
        raise UserError(f"the {params['preset']} preset has several data sets. With --train, choose another.")
    (dataset,) = params["datasets"].values()
    dataset["corpus"] = corpus
    dataset["tokenizer"] = inline(**survey.tokenizer.model_dump())
    if survey.unspaced_language or survey.short_targets:  # such text has no runs of words to match
        dataset["mbr"] = inline(utility="chrf")
        dataset["training"].setdefault("validation", inline())["metric"] = "chrf"
    if survey.unspaced_language:
        dataset["scoring"] = inline(protocols=["bleu", "rouge"], language=survey.unspaced_language)
    if params["preset"] == OWN_DATA and (survey.condenses or survey.short_targets):
        dataset["scoring"]["protocols"] = ["rouge", "bleu"]
        if not (survey.unspaced_language or survey.short_targets):
            dataset["mbr"] = inline(utility="rouge")
            dataset["training"]["validation"]["metric"] = "rouge"


def cut_to_smoke(params: Any) -> None:
    """Keep the tokenizer and the full-size networks, and shrink the rest to a few steps."""
    params["preset"] += "-smoke"
    for dataset in params["datasets"].values():
        corpus = dataset["corpus"]
        # A teacher decodes every training source.
        corpus["limit"] = inline(valid=2, test=2, **({"train": 1000} if params.get("students") else {}))
        if corpus["name"].startswith(("iwslt14", "xsum", "cnndm")):
            corpus["sample"] = True
        dataset["training"].update(
            steps=2, warmup_steps=2, batch_size=2, validation=inline(sources=2, steps=2)
        )
    for model in (*params["models"].values(), *params.get("students", {}).values()):
        if not all(key.startswith("decoding.") for key in model.get("grid", {})):
            del model["grid"]  # it may set the training steps
        if model.get("training", {}).get("steps") != 0:
            model.pop("training", None)
    for experiment in params["experiments"].values():
        experiment["k"] = sorted({min(k, 2) for k in experiment.get("k", [1])})
        experiment["steps"] = sorted(
            {3 if steps == "all" else min(steps, 3) for steps in experiment.get("steps", [2])}
        )
