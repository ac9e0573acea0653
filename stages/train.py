"""Train one model, or take an imported one."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from ardiff.core.errors import Paused, exit_on_user_error
from ardiff.core.files import exclusively, read_json
from ardiff.core.parts import HERE, SettingsPart, find, users_errors
from ardiff.decoding.job import subset
from ardiff.models.blueprints import build_model, make_blueprint
from ardiff.models.folder import CHECKPOINT
from ardiff.models.model import Model
from ardiff.models.pretrained_checkpoint import Extensible
from ardiff.models.storage import inherit_weights, load_model, save_model, vocabulary_of
from ardiff.nn.devices import describe, pick_device, tune_process
from ardiff.nn.graphs import cuda_graphs
from ardiff.pipeline.best_point import take_best
from ardiff.pipeline.code_lists import current_code
from ardiff.pipeline.earlier_trainings import restore_training
from ardiff.pipeline.fingerprints import Training, training_of
from ardiff.pipeline.launch import command_began, is_worker, launch, place, process_group
from ardiff.pipeline.own_files import clear_training
from ardiff.pipeline.own_tokens import source_form_of, tokenizer_of, with_characters, write_own_pairs
from ardiff.pipeline.runtime import Context
from ardiff.pipeline.stage_list import is_gone
from ardiff.pipeline.workspace import (
    DATA,
    MODELS,
    PARAMS,
    TRAINING,
    hash_splits,
    home,
    pairs_folder,
    read_context,
    read_plan,
)
from ardiff.reading.examples import read_split
from ardiff.tokens.arrays import TokenPairs
from ardiff.tokens.encoding import encoded
from ardiff.tokens.tokenizer import Tokenizer
from ardiff.training.checkpoint_files import newest_first
from ardiff.training.history import History, TrainingSummary
from ardiff.training.job import TrainJob
from ardiff.training.loop import TrainingLoop
from ardiff.training.pausing import Pause
from ardiff.training.trainer import Trainer
from ardiff.training.validation import Validator

Observer = Callable[[History], None]
_MOST_COUNTED = 1000


def _validator(job: TrainJob, tokenizer: Tokenizer) -> Validator:
    valid, settings = list(read_split(DATA / job.dataset, "valid")), job.training.validation
    examples = [valid[i] for i in subset(len(valid), settings.sources)]
    if job.rouge is None:
        return Validator(examples, tokenizer, settings.steps, job.bleu_words)
    # Not through its base class, or every training would depend on the code of scoring.
    protocol: Any = find(SettingsPart, job.rouge.name, kind="protocols").parse(job.rouge.settings, PARAMS)

    def rouge(outputs: list[str], references: list[list[str]]) -> list[float]:
        return list(protocol.score(outputs, references).values.values())

    return Validator(examples, tokenizer, settings.steps, job.bleu_words, rouge)


def _starting_model(job: TrainJob) -> tuple[Model, Tokenizer]:
    architecture = job.architecture
    if job.training.steps:  # a start that is taken as it is also reads as it did
        architecture = architecture.model_copy(update={"source_form": source_form_of(job.dataset)})
    if job.continues:
        return load_model(Path(job.continues), torch.device("cpu"), HERE, architecture)
    tokenizer = tokenizer_of(job.dataset, job.start)
    saved = MODELS / str(job.teacher) / CHECKPOINT if job.start and job.start.folder else None
    model = build_model(make_blueprint(architecture, PARAMS, saved=saved), vocabulary_of(tokenizer), job.seed)
    if job.distillation and job.distillation.weights:
        new = inherit_weights(model, tokenizer, MODELS / str(job.teacher))
        fresh = ", ".join(dict.fromkeys(weight.partition(".")[0] for weight in new))
        print(f"starting from {job.teacher}'s weights" + f", but for {fresh}" * bool(new), flush=True)
    return model, tokenizer


def _cut_rate(job: TrainJob, model: Model, tokenizer: Tokenizer) -> float:
    sources = [example.source for example in islice(read_split(DATA / job.dataset, "valid"), _MOST_COUNTED)]
    return 100 * model.architecture.encode(tokenizer, sources)[1] / len(sources)


def _cuts(job: TrainJob, model: Model, tokenizer: Tokenizer) -> dict[str, int]:
    """In the model's own tokens, which the tokenize stage does not know."""
    tally: Counter[str] = Counter()
    S, N = model.architecture.source_length, model.architecture.target_length
    deque(
        encoded(read_split(DATA / job.dataset, "train"), tokenizer, S, N, source_form_of(job.dataset), tally),
        0,
    )
    print(
        f"in its own tokens: {tally['sources_cut']:,} of {tally['sources']:,} training sources truncated "
        f"to {S}, and {tally['targets_cut']:,} of {tally['targets']:,} targets to {N}"
    )
    return dict(tally)


def _build_loop(
    name: str, job: TrainJob, device: torch.device, folder: Path, context: Context
) -> TrainingLoop:
    (model, tokenizer), data = _starting_model(job), pairs_folder(name, job.dataset, job.teacher)
    if isinstance(model, Extensible) and model.learns_characters:
        model.extend(tokenizer := with_characters(tokenizer, job.dataset))
    if job.start and not job.teacher:
        write_own_pairs(data := folder / "pairs", job.dataset, job.start, tokenizer)
    pairs = TokenPairs(data)
    model.prepare(pairs)
    trainer = Trainer(model.to(device), pairs, job.training, job.seed)
    return TrainingLoop(trainer, _validator(job, tokenizer), folder, context.runtime.checkpoint_seconds)


@contextmanager
def _logged(name: str, job: TrainJob, context: Context, training: Training) -> Iterator[Observer]:
    """Mirror the training into an MLflow run, and give the run the status that the block earns."""
    if not context.tracked:
        yield lambda _: None
        return
    from ardiff.tracking.tracker import Tracker
    from ardiff.tracking.training import TrainingRun

    tracker, anew = Tracker(home(), context.preset), not newest_first(training.checkpoints)
    run = TrainingRun(tracker, name, training.fingerprint, job.parameters(), hash_splits(job.dataset), anew)
    try:
        yield run.update
    except BaseException as error:
        tracker.fail(run.run_id, error)
        raise
    summary = TrainingSummary.read(TRAINING / name)
    run.finish(summary.history, summary.parameters)


def _lead(
    name: str, job: TrainJob, context: Context, device: torch.device, training: Training, pause: Pause
) -> None:
    processes, micro_batch_size = place()[1], None
    with exclusively(training.checkpoints), _logged(name, job, context, training) as observe:
        if job.imported:
            (model, tokenizer), history = load_model(Path(job.imported), device, HERE), History()
        elif not job.training.steps:
            (model, tokenizer), history = _starting_model(job), History()
        else:
            loop = _build_loop(name, job, device, training.checkpoints, context)
            print(f"training {name} on {describe(device)}, in {loop.trainer.precision}", flush=True)
            history = loop.run(observe, f"train {name}", pause)
            model, tokenizer = loop.trainer.model, loop.validate.tokenizer
            micro_batch_size = loop.trainer.usual_pass_size()
        lessons = read_json(pairs_folder(name, job.dataset, job.teacher) / "summary.json")
        clear_training(name)
        save_model(MODELS / name, model, tokenizer)
        TrainingSummary(
            fingerprint=training.fingerprint,
            data_hash=training.data_hash,
            parameters=sum(weight.numel() for weight in model.parameters()),
            vocab_size=tokenizer.vocab_size,
            hardware=history.machines() or describe(device),
            processes=processes,
            micro_batch_size=micro_batch_size,
            torch_version=str(torch.__version__),
            distillation_seconds=lessons.get("seconds", 0.0),
            distillation_provenance=lessons.get("provenance", []),
            checkpoint_shape=model.checkpoint_shape(),
            cut_rate=_cut_rate(job, model, tokenizer) if job.start or job.imported else None,
            cuts=_cuts(job, model, tokenizer) if job.start and not job.teacher else None,
            history=history,
        ).write(TRAINING / name)


def train(name: str) -> None:
    current_code(f"train/{name}")
    job, context = read_plan(TrainJob, f"train/{name}"), read_context()
    runtime, training = context.runtime, training_of(name)
    if not is_worker() and restore_training(name):
        return
    if runtime.processes * runtime.nodes > 1 and not is_worker() and job.training.steps and not job.imported:
        launch("stages.train", name, runtime)
        return
    tune_process()
    device = pick_device(runtime.device)
    pause = Pause(runtime.minutes and command_began() + 60 * runtime.minutes)
    with process_group(device), users_errors(HERE), cuda_graphs(runtime.cuda_graphs):
        if place()[0] > 0:
            _build_loop(name, job, device, training.checkpoints, context).run(
                lambda _: None, f"train {name}", pause
            )
            return
        try:
            _lead(name, job, context, device, training, pause)
        except Paused:
            raise
        except BaseException:
            if saved := newest_first(training.checkpoints):
                print(f"the same command will resume from {saved[0]}", file=sys.stderr)
            raise


if __name__ == "__main__":
    with exit_on_user_error():
        if not (is_gone("train", sys.argv[1]) or take_best(sys.argv[1])):
            train(sys.argv[1])
