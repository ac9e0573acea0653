"""Fitting the `own-data` preset to a user's data, machine and time."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import regex

from ardiff.core.errors import UserError, warn
from ardiff.corpus.survey import Survey, covering_length
from ardiff.corpus.tokenizer import Tokenizer
from ardiff.experiment.params import Params
from ardiff.experiment.presets import inline, to_plain
from ardiff.experiment.roster import Roster
from ardiff.experiment.timing import Stopwatch, import_seconds
from ardiff.models.architecture import CheckpointSettings
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint
from ardiff.nn.devices import tune_process

CHECKPOINT, PRETRAINED = "google-t5/t5-small", "pretrained"
_SMALL_DATA = 20_000  # pairs
_MOST_UNKNOWN, _MOST_TOKENS_A_WORD = 0.005, 2.1  # beyond these, the checkpoint does not know the language
_LONGEST_PRETRAINED = 512  # tokens
# The fewest pairs that each size is for, with its width, its layers on each side and its embedding size.
_SIZES = ((0, 64, 2, 32), (5_000, 128, 2, 64), (100_000, 256, 4, 64), (1_000_000, 512, 6, 128))
_FEWEST_STEPS, _STEPS_TO_LEARN, _MOST_EPOCHS = 10, 1000, 40
# Starting the stages, saving, scoring and reporting, in units of `import_seconds`.
_OVERHEAD, _PRETRAINED_OVERHEAD = 45, 45
_BESIDE_PRETRAINED = 0.15  # the share of the time for the models that start from nothing
_FOR_TESTING, _FOR_VALIDATING, _FOR_TEACHING = 0.2, 0.12, 0.15  # the largest shares of a model's time
_NEARLY_ALL = 0.9
_VALIDATIONS = 4
_LONG = 256  # tokens in a pair, beyond which batches are small so that there are enough steps


def _suits(tokenizer: Tokenizer, texts: list[str]) -> bool:
    words = regex.findall(r"[\p{L}\p{M}]+", " ".join(text[:1000] for text in texts[:1000]))
    (tokens,) = tokenizer.split([" ".join(words)])
    known = tokens.count(tokenizer.unknown) <= _MOST_UNKNOWN * len(tokens)
    return known and 0 < len(tokens) <= _MOST_TOKENS_A_WORD * len(words)


def _unwritable(tokenizer: Tokenizer, texts: list[str]) -> list[str]:
    """The characters of at least one text in a hundred that have no token, the commonest first."""
    counts = Counter(character for text in texts for character in sorted(set(text)))
    common = [character for character, count in counts.most_common() if count >= len(texts) / 100]
    return [c for c, row in zip(common, tokenizer.split(common), strict=True) if tokenizer.unknown in row]


def choose_checkpoint(survey: Survey, wanted: str | None) -> tuple[PretrainedCheckpoint | None, str]:
    """The checkpoint to start from, if any, and what to tell the user."""
    if wanted == "none" or (not wanted and survey.pairs >= _SMALL_DATA):
        return None, "The models start from nothing."
    name = wanted or CHECKPOINT
    prompt = "summarize:" if survey.condenses and "t5" in name.lower() else ""
    checkpoint = PretrainedCheckpoint(CheckpointSettings(name=name, prompt=prompt))
    try:
        suits = _suits(checkpoint.tokenizer, survey.sources) and _suits(checkpoint.tokenizer, survey.targets)
    except UserError as error:
        if wanted:
            raise
        return None, f"A pretrained start would suit so little data, but {error}"
    if wanted or suits:
        if not suits:
            warn(f"{name} hardly knows this language, so it may do worse than the other models.")
        elif lacking := _unwritable(checkpoint.tokenizer, survey.targets):
            warn(f"{name} cannot write these characters of your targets: {' '.join(lacking)}")
        return checkpoint, f"The main model starts from {name}."
    return None, f"{name} does not know this language. To start from one that does, give --checkpoint."


@dataclass
class _Timed:
    """Seconds for one training step, and for one source in validation and in the experiments."""

    step: float
    validation: float
    test: float


class Proposal:
    """It edits `params`, and counts in `seconds` what the run will take."""

    def __init__(self, params: Any, survey: Survey, minutes: float) -> None:
        tune_process()
        self.params, self.survey, self.allowed = params, survey, 60 * minutes
        (self.dataset,) = params["datasets"].values()
        self.unit = import_seconds()
        self.seconds, self.tested = _OVERHEAD * self.unit, survey.held_out["test"]

    def fit(self, checkpoint: PretrainedCheckpoint | None) -> None:
        self.seconds += _PRETRAINED_OVERHEAD * self.unit * bool(checkpoint)
        left = max(0.0, self.allowed - self.seconds)
        pretrained = self._add_pretrained(checkpoint) if checkpoint else None
        share = left * (_BESIDE_PRETRAINED if pretrained else 1)
        teacher, student = self._choose_size(share)
        testing = teacher.test + student.test + (pretrained.test if pretrained else 0)
        if (affordable := max(20, int(_FOR_TESTING * left / testing))) < self.tested:
            self.tested = affordable
            for experiment in self.params["experiments"].values():
                experiment.setdefault("sources", affordable)
        self.seconds += testing * self.tested
        share *= 1 - testing * self.tested / max(left, testing * self.tested)
        share -= self._fit_lessons(teacher.test, _FOR_TEACHING * share)
        both = _Timed(teacher.step + student.step, teacher.validation + student.validation, 0)
        taken = self._fit_training(self.dataset["training"], both, share)
        if pretrained:
            training = self.params["models"][PRETRAINED]["training"]
            self._fit_training(training, pretrained, self.allowed - self.seconds)
            if self.seconds < _NEARLY_ALL * self.allowed:  # it has had enough, and the others may go on
                self.seconds -= taken
                self._fit_training(self.dataset["training"], both, self.allowed - self.seconds)

    def _time(self, name: str, tokenizer: Tokenizer, steps: int, k: int, seconds: float) -> _Timed:
        roster = Roster(Params.parse(to_plain(self.params), "init"))
        watch = Stopwatch(
            roster.blueprints[name], roster.training[name].training, tokenizer, self.survey.sample
        )
        return _Timed(
            watch.step_seconds(seconds), watch.source_seconds(steps, 1), watch.source_seconds(steps, k)
        )

    def _add_pretrained(self, checkpoint: PretrainedCheckpoint) -> _Timed:
        tokenizer = checkpoint.tokenizer
        most = min(_LONGEST_PRETRAINED, getattr(checkpoint.config, "max_position_embeddings", math.inf) - 40)
        S, N = (
            min(most, covering_length([len(row) + 2 for row in each.split(side)]))
            for each, side in (
                (tokenizer, self.survey.sources),
                (tokenizer.for_targets(), self.survey.targets),
            )
        )
        long = S + N > _LONG  # then there is no time to overfit, and dropout would take a third of a step
        entry = {
            "dataset": "own",
            "family": "pretrained",
            "checkpoint": inline(**checkpoint.settings.model_dump(exclude_defaults=True)),
            "tokenizer": inline(source_length=S, target_length=N),
            "network": inline(dropout=0.0 if long else 0.1),
            "training": inline(
                batch_size=4 if long else 32,
                optimizer="adamw",
                learning_rate=5e-4,
                precision="fastest",
            ),
        }
        entry |= {"decoding": inline(no_repeat_ngram=3)} if self.survey.condenses else {}
        self.params["models"].insert(0, PRETRAINED, entry)
        self.params["experiments"].insert(0, PRETRAINED, inline(kind="main", models=[PRETRAINED], k=[4]))
        self.params["runtime"]["checkpoint_seconds"] = 600  # it is large, and is saved at each validation too
        return self._time(PRETRAINED, tokenizer, 1, 4, 5 * self.unit)

    def _choose_size(self, seconds: float) -> tuple[_Timed, _Timed]:
        """The largest that the data can fill, and that there is time to train."""
        if self.survey.mean_source_tokens + self.survey.mean_target_tokens > _LONG:
            self.dataset["training"]["batch_size"] = 16
        sizes = [size[1:] for size in _SIZES if self.survey.pairs >= size[0]]
        work = [width**2 * layers for width, layers, _ in sizes]
        for i, (width, layers, embedding) in enumerate(sizes):
            shape = {"encoder_layers": layers, "decoder_layers": layers, "embedding_size": embedding}
            self.dataset["network"].update(width=width, **shape)
            self.dataset["training"]["learning_rate"] = round(0.4 / width, 4)
            teacher = self._time("transformer", self.survey.trial_tokenizer, 1, 5, 0.5)
            student = self._time("ardiff-plus", self.survey.trial_tokenizer, 5, 10, 0.5)
            steps = seconds / (teacher.step + student.step)
            if i + 1 < len(sizes) and steps * work[i] / work[i + 1] < _STEPS_TO_LEARN:
                break
        return teacher, student

    def _fit_lessons(self, each: float, seconds: float) -> float:
        """Returns what the teacher takes to write its student's targets."""
        sources = min(self.survey.pairs, max(100, int(seconds / each)))
        if sources < self.survey.pairs:
            self.params["students"]["ardiff-plus"]["distillation"] = inline(sources=sources)
        self.seconds += each * sources
        return each * sources

    def _fit_training(self, training: Any, timed: _Timed, seconds: float) -> float:
        affordable = int(_FOR_VALIDATING * seconds / _VALIDATIONS / timed.validation)
        sources = min(200, self.survey.held_out["valid"], max(8, affordable))
        validating = _VALIDATIONS * sources * timed.validation
        enough = max(_STEPS_TO_LEARN, _MOST_EPOCHS * self.survey.pairs / training["batch_size"])
        steps = max(_FEWEST_STEPS, int(float(f"{min(enough, (seconds - validating) / timed.step):.2g}")))
        training.update(steps=steps, warmup_steps=max(1, steps // 20))
        training.setdefault("validation", inline()).update(every=-(-steps // _VALIDATIONS), sources=sources)
        self.seconds += (taken := validating + steps * timed.step)
        return taken
