"""Fitting the `own-data` preset to a user's data, machine and time. It keeps only models that can learn."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ardiff.corpus.survey import Survey, covering_length
from ardiff.experiment.presets import inline, to_plain
from ardiff.experiment.timing import Stopwatch, import_seconds
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint
from ardiff.nn.devices import tune_process
from ardiff.pipeline.params import Params
from ardiff.pipeline.resolved_models import Roster
from ardiff.tokens.tokenizer import Tokenizer

PRETRAINED, TEACHER, STUDENT = "pretrained", "transformer", "ardiff-plus"
_LONGEST_PRETRAINED, _SHORTEST_CUT = 512, 128  # tokens
# The fewest pairs that each size is for, with its width, its layers on each side and its embedding size.
_SIZES = ((0, 64, 2, 32), (5_000, 128, 2, 64), (100_000, 256, 4, 64), (1_000_000, 512, 6, 128))
_STEPS_TO_LEARN, _MOST_EPOCHS = 1000, 40
_FEWEST_STEPS = {PRETRAINED: 50, TEACHER: 300}  # with fewer it writes no text, so these may overrun the time
_EPOCHS_BEFORE_LENGTH = {PRETRAINED: 3, TEACHER: 10}  # more of them do more good than a source's end does
_FEWEST_LESSONS = 10_000
# In units of `import_seconds`: starting the stages, scoring and reporting, and what each model adds to that.
_OVERHEAD, _OVERHEAD_OF = 16, {PRETRAINED: 16, TEACHER: 6, STUDENT: 10}
_FOR_TESTING, _FOR_VALIDATING, _FOR_TEACHING = 0.15, 0.08, 0.15  # the largest shares of the time
_FOR_TRAINING = 0.85  # the usual share, by which the models are chosen and shaped
_BEAM = 4
_LONG = 256  # tokens in a pair, beyond which batches are small so that there are enough steps
_PRETRAINED_BATCH_TOKENS = 1024


@dataclass
class _Timed:
    """Seconds for one training step, and for one source in validation and in the experiments."""

    step: float
    validation: float
    test: float


class Proposal:
    """It edits `params`, counts in `seconds` what the run will take, and says in `notes` what it gave up."""

    def __init__(self, params: Any, survey: Survey, minutes: float) -> None:
        tune_process()
        self.params, self.survey, self.allowed = params, survey, 60 * minutes
        (self.dataset,) = params["datasets"].values()
        self.unit = import_seconds()
        self.seconds = _OVERHEAD * self.unit
        self.models: dict[str, _Timed] = {}
        self.notes: list[str] = []

    def training(self, name: str) -> Any:
        return self.params["models"][name]["training"] if name == PRETRAINED else self.dataset["training"]

    def fit(self, checkpoint: PretrainedCheckpoint | None) -> None:
        share = 1.0  # of the time, for the models that start from nothing
        if checkpoint:
            self._add(PRETRAINED, self._shape_pretrained(checkpoint))
            share = self._spare_share()
        self._choose_from_nothing(share)
        self._drop_others()
        self._fit_testing()
        if others := [name for name in self.models if name != PRETRAINED]:
            seconds = share * self._left()
            if STUDENT in others:
                seconds -= self._fit_lessons(_FOR_TEACHING * seconds)
            self._fit_training(others, seconds)
        if checkpoint:
            self._fit_training([PRETRAINED], self._left())

    def _left(self, *joining: str) -> float:
        return max(0.0, self.allowed - self.seconds - self.unit * sum(_OVERHEAD_OF[name] for name in joining))

    def _add(self, name: str, timed: _Timed) -> None:
        self.models[name] = timed
        self.seconds += _OVERHEAD_OF[name] * self.unit

    def _time(self, name: str, tokenizer: Tokenizer | None = None) -> _Timed:
        roster, tokenizer = (
            Roster(Params.parse(to_plain(self.params), "init")),
            tokenizer or self.survey.trial_tokenizer,
        )
        watch = Stopwatch(
            roster.blueprints[name], roster.training[name].training, tokenizer, self.survey.sample
        )
        steps, k = (5, 10) if name == STUDENT else (1, _BEAM)
        step = watch.step_seconds(4 * self.unit if name == PRETRAINED else 0.6)
        return _Timed(step, watch.source_seconds(steps, 1), watch.source_seconds(steps, k))

    def _enough_steps(self, name: str) -> float:
        return max(_STEPS_TO_LEARN, _MOST_EPOCHS * self.survey.pairs / self.training(name)["batch_size"])

    def _source_lengths(self, sources: list[int], targets: list[int], most: int) -> dict[int, float]:
        """The choices, shortest first, each with its pairs' mean tokens. Only a summary can spare any."""
        most = least = min(most, covering_length(sources))
        if self.survey.condenses:
            least = min(most, max(_SHORTEST_CUT, 16 * math.ceil(np.mean(targets) / 4)))
        choices = [*(n for i in range(7) if (n := least << i) < most), most]
        return {n: float(np.minimum(sources, n).mean() + np.mean(targets)) for n in choices}

    def _affordable_length(self, name: str, choices: dict[int, float], epochs: float) -> tuple[int, float]:
        """From the epochs that the shortest choice allows, the one to take and its own epochs."""
        each = {n: epochs * min(choices.values()) / tokens for n, tokens in choices.items()}
        length = max((n for n in each if each[n] >= _EPOCHS_BEFORE_LENGTH[name]), default=min(each))
        return length, each[length]

    def _note_cut(self, name: str, sources: list[int], length: int, choices: dict[int, float]) -> None:
        if length < max(choices):
            self.notes.append(
                f"To see more pairs in the time, {name} reads only {length} tokens of a source. "
                f"That cuts {np.mean(np.array(sources) > length):.0%} of the sources."
            )

    def _shape_pretrained(self, checkpoint: PretrainedCheckpoint) -> _Timed:
        """It is timed at its cheapest, and then given what the time allows."""
        (sources, targets), (S, N) = self.survey.lengths(checkpoint.tokenizer), checkpoint.most_lengths()
        choices = self._source_lengths(
            sources, targets, min(S, _LONGEST_PRETRAINED) if self.survey.condenses else S
        )
        batch_size = min(32, max(4, 2 ** round(math.log2(_PRETRAINED_BATCH_TOKENS / min(choices.values())))))
        entry: dict[str, Any] = {
            "dataset": "own",
            "family": "pretrained",
            "checkpoint": inline(**checkpoint.settings.model_dump(exclude_defaults=True)),
            "tokenizer": inline(source_length=min(choices), target_length=min(N, covering_length(targets))),
            "network": inline(dropout=0.0),  # it takes a third of a step
            "training": inline(
                batch_size=batch_size, optimizer="adamw", learning_rate=5e-4, precision="fastest"
            ),
        }
        if self.survey.condenses:  # then the encoder has most of the work, and the least to learn
            entry["training"]["freeze_encoder"], entry["decoding"] = True, inline(no_repeat_ngram=3)
        self.params["models"].insert(0, PRETRAINED, entry)
        self.params["experiments"].insert(0, PRETRAINED, inline(kind="main", models=[PRETRAINED], k=[_BEAM]))
        self.params["runtime"]["checkpoint_seconds"] = 600  # it is large, and is saved at each validation too
        cheapest, timed = to_plain(entry), self._time(PRETRAINED, checkpoint.tokenizer)

        epochs = _FOR_TRAINING * self._left(PRETRAINED) / timed.step * batch_size / self.survey.pairs
        entry["tokenizer"]["source_length"], epochs = self._affordable_length(PRETRAINED, choices, epochs)
        self._note_cut(PRETRAINED, sources, entry["tokenizer"]["source_length"], choices)
        if epochs > 2 * _EPOCHS_BEFORE_LENGTH[PRETRAINED]:  # time enough to overfit
            entry["network"]["dropout"] = 0.1
        if epochs > _MOST_EPOCHS:
            entry["training"].pop("freeze_encoder", None)
        if "freeze_encoder" in entry["training"]:
            self.notes.append(f"{PRETRAINED} trains only its decoder, which takes half the time.")
        return timed if to_plain(entry) == cheapest else self._time(PRETRAINED, checkpoint.tokenizer)

    def _spare_share(self) -> float:
        """The pretrained model keeps half the time and the time for an epoch, unless it needs less."""
        steps = max(1.0, _FOR_TRAINING * self._left() / self.models[PRETRAINED].step)
        epoch = self.survey.pairs / self.training(PRETRAINED)["batch_size"]
        return max(0.0, 1 - min(self._enough_steps(PRETRAINED), max(steps / 2, epoch)) / steps)

    def _choose_from_nothing(self, share: float) -> None:
        """The Transformer stays if there is no other model, however little it can learn."""
        alone, training = not self.models, self.dataset["training"]
        few_pairs = f"{self.survey.pairs:,} pairs of such varied text are too few to learn from nothing"
        no_time = f"the time does not allow the {_STEPS_TO_LEARN:,} steps that learning from nothing takes"
        if not alone and not (share and self.survey.suffices):
            self.notes.append(
                f"Left out {TEACHER} and {STUDENT}: {no_time if self.survey.suffices else few_pairs}."
            )
            return
        sources, targets = self.survey.lengths(self.survey.trial_tokenizer)
        lengths = self.dataset["tokenizer"]
        choices = self._source_lengths(sources, targets, lengths["source_length"])
        lengths["source_length"], training["batch_size"] = min(choices), 16
        self._resize(0)
        seconds, teacher = _FOR_TRAINING * share * self._left(TEACHER), self._time(TEACHER)
        epochs = seconds / teacher.step * 16 / self.survey.pairs
        lengths["source_length"], epochs = self._affordable_length(TEACHER, choices, epochs)
        usual = 16 if choices[lengths["source_length"]] > _LONG else 64
        affordable = [n for n in (32, 64) if n <= min(usual, epochs * self.survey.pairs / _STEPS_TO_LEARN)]
        training["batch_size"] = max(affordable, default=16)
        teacher = self._time(TEACHER)
        if not alone and (training["batch_size"] < usual or seconds / teacher.step < _STEPS_TO_LEARN):
            self.notes.append(f"Left out {TEACHER} and {STUDENT}: {no_time}.")
            return
        self._add(TEACHER, teacher)
        if not self.survey.suffices:  # by words, the early weights that write only "the the" can score best
            training["validation"]["metric"] = "chrf"
        self._note_cut(TEACHER, sources, lengths["source_length"], choices)
        if not (self.survey.suffices and self._add_student(share)):
            self.notes.append(f"Left out {STUDENT}: {no_time if self.survey.suffices else few_pairs}.")
        self._grow(share)

    def _add_student(self, share: float) -> bool:
        teacher, student, seconds = self.models[TEACHER], self._time(STUDENT), share * self._left(STUDENT)
        lessons = teacher.test * min(self.survey.pairs, _FEWEST_LESSONS)
        steps = (_FOR_TRAINING * seconds - lessons) / (teacher.step + student.step)
        if learns := steps >= _STEPS_TO_LEARN and lessons <= _FOR_TEACHING * seconds:
            self._add(STUDENT, student)
        return learns

    def _resize(self, size: int) -> None:
        _, width, layers, embedding = _SIZES[size]
        self.dataset["network"].update(
            width=width, encoder_layers=layers, decoder_layers=layers, embedding_size=embedding
        )
        self.dataset["training"]["learning_rate"] = round(0.4 / width, 4)

    def _grow(self, share: float) -> None:
        """To the largest size that the data can fill, and that there is time to train."""
        names = [name for name in self.models if name != PRETRAINED]
        work = [width**2 * layers for pairs, width, layers, _ in _SIZES if self.survey.pairs >= pairs]
        for size in range(1, len(work)):
            step = sum(self.models[name].step for name in names) * work[size] / work[size - 1]
            if _FOR_TRAINING * share * self._left() / step < _STEPS_TO_LEARN:
                break
            self._resize(size)
            self.models |= {name: self._time(name) for name in names}

    def _drop_others(self) -> None:
        if TEACHER not in self.models:
            del self.params["models"][TEACHER]
        if STUDENT not in self.models:
            self.params["students"] = inline()
            self.params["experiments"] = {"main": inline(kind="main", models=["*"], k=[_BEAM])}

    def _fit_testing(self) -> None:
        each, sources = sum(timed.test for timed in self.models.values()), self.survey.held_out["test"]
        if (affordable := max(20, int(_FOR_TESTING * self._left() / each))) < sources:
            self.notes.append(f"There is time to score {affordable:,} of the {sources:,} test sources.")
            sources = affordable
            for experiment in self.params["experiments"].values():
                experiment.setdefault("sources", sources)
        self.seconds += each * sources

    def _fit_lessons(self, seconds: float) -> float:
        """Returns what the teacher takes to write its student's targets."""
        each = self.models[TEACHER].test
        sources = min(self.survey.pairs, max(_FEWEST_LESSONS, int(seconds / each)))
        if sources < self.survey.pairs:
            self.params["students"][STUDENT]["distillation"] = inline(sources=sources)
        self.seconds += each * sources
        return each * sources

    def _fit_training(self, names: list[str], seconds: float) -> None:
        """These models share their settings."""
        training, timed = self.training(names[0]), [self.models[name] for name in names]
        step, source = sum(each.step for each in timed), sum(each.validation for each in timed)
        # Within two epochs nothing overfits, and the time is better spent on steps.
        validations = 4 if seconds / step * training["batch_size"] > 2 * self.survey.pairs else 2
        affordable = int(_FOR_VALIDATING * seconds / validations / source)
        sources = min(200, self.survey.held_out["valid"], max(8, affordable))
        validating = validations * sources * source
        steps = min(self._enough_steps(names[0]), (seconds - validating) / step)
        steps = max(_FEWEST_STEPS[names[0]], int(float(f"{steps:.2g}")))
        training.update(steps=steps, warmup_steps=max(1, steps // 20))
        training.setdefault("validation", inline()).update(every=-(-steps // validations), sources=sources)
        self.seconds += validating + steps * step
