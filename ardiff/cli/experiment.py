"""`ardiff init`."""

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from ardiff.core.errors import UserError, warn

if TYPE_CHECKING:
    from ardiff.corpus.survey import Survey

_MINUTES = 30
_PRESETS = (
    "demo, multi30k-quick, multi30k, multi30k-systems, commongen-small, commongen-pretrained, iwslt14-small, "
    "cnndm-small, commongen-one-card, iwslt14, xsum, cnndm, commongen or paper"
)
_FILES = "A table (such as JSONL, CSV or Parquet), or give it twice: source text, then target text."


def init(
    context: Context,
    directory: Annotated[Path, Argument(metavar="DIR", help="The experiment folder to make.")],
    preset: Annotated[
        str | None,
        Option(help=f"{_PRESETS}. By default the demo, or with --train a model sized to your data."),
    ] = None,
    only: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="In place of a preset, what one of the paper's results needs: table-6, figure-2, …",
        ),
    ] = None,
    report: Annotated[
        Path | None,
        Option(
            "--from",
            metavar="REPORT",
            help="In place of a preset, the experiment that gave a published report, such as "
            "reports/multi30k-quick. The new report sets each score beside the published one.",
        ),
    ] = None,
    models: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Only these models of the preset or report, and those that they need.",
        ),
    ] = None,
    train: Annotated[list[Path] | None, Option(metavar="F", help=f"Your training data. {_FILES}")] = None,
    valid: Annotated[
        list[Path] | None, Option(metavar="F", help="Validation data; split off --train by default.")
    ] = None,
    test: Annotated[
        list[Path] | None, Option(metavar="F", help="Test data; split off --train by default.")
    ] = None,
    source_column: Annotated[str | None, Option(help="The source's column, if its name is unusual.")] = None,
    target_column: Annotated[str | None, Option(help="The target's column, if its name is unusual.")] = None,
    minutes: Annotated[
        float | None,
        Option(
            min=1,
            max=10**6,
            metavar="M",
            help=f"With --train: how long the run may take here, {_MINUTES} by default.",
        ),
    ] = None,
    checkpoint: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="With --train: a pretrained model to start from (a Hub name or a folder), or `none`. "
            "By default T5-small, if the data is small and its language suits.",
        ),
    ] = None,
    smoke: Annotated[
        bool, Option("--smoke", help="Only check that the preset runs: 2 steps, batch 2, k = 2, sample data.")
    ] = False,
) -> None:
    """Make an experiment folder. `ardiff repro` and `mlflow ui` then work in it. Nothing is overwritten."""
    from ardiff.corpus.settings import CorpusSettings
    from ardiff.corpus.survey import survey
    from ardiff.experiment import presets, scaffold

    if context.args:
        raise UserError(f"'{context.args[0]}' needs an option before it, as in --train a.de --train a.en.")
    if report:
        if any([preset, only, train, valid, test, source_column, target_column, minutes, checkpoint, smoke]):
            raise UserError("--from takes its settings from the report. Give no other option but --models.")
        _rerun(directory, report, models)
        return
    splits = {name: paths for name, paths in {"train": train, "valid": valid, "test": test}.items() if paths}
    columns = {"source_column": source_column, "target_column": target_column}
    corpus: dict[str, Any] = {"name": "files", **{key: name for key, name in columns.items() if name}}
    if not train and (splits or len(corpus) > 1 or preset == presets.OWN_DATA):
        raise UserError("--train is missing. Give your training data.")
    if only and preset:
        raise UserError("--only chooses its own preset. Leave out --preset.")
    proposes = bool(train) and not only and preset in (None, presets.OWN_DATA)
    if (minutes or checkpoint) and (smoke or not proposes):
        raise UserError(
            "--minutes and --checkpoint need --train, and go with no --preset, --only or --smoke."
        )
    params = (
        presets.read_one_result(only)
        if only
        else presets.read_preset(preset or (presets.OWN_DATA if train else "demo"))
    )
    if models is not None:
        if proposes:
            raise UserError("--models chooses among a preset's models. Give --preset too.")
        _keep_models(params, models)
    places = scaffold.place_inputs(directory, splits)
    inputs = {place: path for files in places.values() for place, path in files.items()}
    scaffold.refuse_to_overwrite(directory, inputs)
    if train:
        given = {split: [_literal(path) for path in paths] for split, paths in splits.items()}
        found = survey(CorpusSettings.parse(corpus | given, "init"))
        copies = {split: [place.as_posix() for place in files] for split, files in places.items()}
        presets.use_own_data(params, corpus | copies, found)
        print(f"Read {found.pairs:,} training pairs.", flush=True)
        pretrained = proposes and not smoke and _propose(params, found, minutes or _MINUTES, checkpoint)
        if pretrained and checkpoint and os.path.isdir(checkpoint):  # noqa: PTH112, as a long name is no error
            inputs |= _place_checkpoint(params, directory, Path(checkpoint).resolve())
            scaffold.refuse_to_overwrite(directory, inputs)
        if found.unspaced_language:
            print(f"The targets' script suggests language: {found.unspaced_language}, set under scoring.")
        if found.short_targets:
            warn(
                "no target has 4 tokens, or hardly any, so even perfect outputs get a BLEU near 0. Judge "
                "them by chrF, which is proposed as training.validation.metric and mbr.utility."
            )
        if not (found.suffices or pretrained):
            warn(
                f"from {found.pairs:,} pairs of such varied text, a model that starts from nothing writes "
                "little that is readable. Start from a --checkpoint that knows the language, or add pairs."
            )
        if missing := [split for split in ("valid", "test") if split not in splits]:
            print(f"{' and '.join(missing).capitalize()} will be split off the training data.")
    if smoke:
        presets.cut_to_smoke(params)
    scaffold.create(directory, presets.to_text(params), inputs)
    _say_what_is_next(directory)


def _keep_models(params: Any, patterns: str) -> None:
    from ardiff.experiment.model_subsets import keep_models, models_needed

    keep_models(params, models_needed(params, [name.strip() for name in patterns.split(",")]))


def _rerun(directory: Path, report: Path, models: str | None) -> None:
    from ardiff.experiment import presets, scaffold
    from ardiff.publishing.rerunning import Rerun

    rerun = Rerun(report)
    if models is not None:
        _keep_models(rerun.params, models)
    warnings = list(rerun.warnings(directory))
    scaffold.refuse_to_overwrite(directory, rerun.files())
    scaffold.create(directory, presets.to_text(rerun.params), rerun.files(), in_git=True)
    print(_printable(rerun.published.made_by()), flush=True)
    for warning in warnings:
        warn(_printable(warning))
    _say_what_is_next(directory, rerun.threads())


def _printable(text: str) -> str:
    """A report's author gets no say over the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _say_what_is_next(directory: Path, threads: str | None = None) -> None:
    run = f"OMP_NUM_THREADS={threads} " * bool(threads) + "ardiff repro"
    steps = [*_activation(), f"cd {shlex.quote(str(directory))}", run]
    print(f"Settings are in {directory / 'params.yaml'}. Next:", *steps, sep="\n  ")


def _propose(params: Any, found: "Survey", minutes: float, wanted: str | None) -> bool:
    """Fit `params` to the data and the time, and say how. Returns whether a model is pretrained."""
    from ardiff.experiment.checkpoint_choice import choose_checkpoint
    from ardiff.experiment.proposal import PRETRAINED, Proposal

    checkpoint, reason = choose_checkpoint(found, wanted)
    print(f"{reason}\nTiming a few steps on this machine…", flush=True)
    proposal = Proposal(params, found, minutes)
    proposal.fit(checkpoint)
    dataset, planned, models = proposal.dataset, proposal.seconds / 60, []
    for name in proposal.models:
        steps, batch_size = (proposal.training(name)[key] for key in ("steps", "batch_size"))
        width = "" if name == PRETRAINED else f" at width {dataset['network']['width']}"
        models.append(f"{name}, {steps:,} steps of {batch_size} pairs{width}")
    metric = {"bleu": "BLEU", "rouge": "ROUGE"}[dataset["scoring"]["protocols"][0]]
    print(
        f"Proposed: {'; '.join(models)}. The main metric is {metric}. It should take {planned:,.0f} minutes."
    )
    for note in proposal.notes:
        print(note)
    if planned < 0.75 * minutes:
        print(
            f"That is less than {minutes:g}, because longer training would only learn these pairs by heart."
        )
    if planned > 1.25 * minutes:
        warn("the shortest run after which a model writes text takes longer here than --minutes allows.")
    return bool(checkpoint)


def _place_checkpoint(params: Any, directory: Path, folder: Path) -> dict[Path, Path]:
    """It goes among the data, so that the experiment names no path of this machine, and can travel."""
    from ardiff.experiment.checkpoint_choice import files_of
    from ardiff.experiment.proposal import PRETRAINED
    from ardiff.experiment.scaffold import place_inputs

    (place,) = place_inputs(directory, {"checkpoint": [folder]})["checkpoint"]
    params["models"][PRETRAINED]["checkpoint"]["name"] = place.as_posix()
    return {place / file.name: file for file in files_of(folder)}


def _literal(path: Path) -> str:
    """The shell has expanded any tilde that stood for a home folder."""
    return f"./{path}" if str(path).startswith("~") else str(path)


def _activation() -> list[str]:
    """The command that puts this Python on PATH, where DVC's stages look for it, unless it is there."""
    folder = Path(sys.executable).parent
    if any(os.path.realpath(entry) == os.path.realpath(folder) for entry in os.get_exec_path()):
        return []
    if not (folder / "activate").is_file():  # as in a conda environment
        return [f'export PATH={shlex.quote(str(folder))}:"$PATH"']
    return [
        str(folder / "activate") if os.name == "nt" else f"source {shlex.quote(str(folder / 'activate'))}"
    ]
