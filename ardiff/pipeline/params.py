"""The shape of params.yaml."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_CANDIDATES, MAX_SEED, MAX_TOKENS
from ardiff.core.parts import Choice
from ardiff.core.settings import Settings
from ardiff.corpus.settings import CorpusSettings
from ardiff.mbr.settings import MbrSettings
from ardiff.metrics.settings import ScoringSettings
from ardiff.models.architecture import CheckpointSettings
from ardiff.nn.settings import NetworkSettings
from ardiff.pipeline.runtime import Runtime
from ardiff.results.scores import Kind
from ardiff.tokens.settings import TokenizerSettings
from ardiff.training.distillation import DistillationSettings
from ardiff.training.settings import TrainingSettings

_MOST_VALUES = 200_000


def _check_name(name: str) -> str:
    # Names become folders and shell words, and DVC cannot track a key that holds a dot.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(f"'{name}' cannot be a name. Use up to 64 letters, digits, '-' and '_'.")
    return name


def _check_steps(steps: Any) -> int | Literal["all"]:
    if steps != "all" and (type(steps) is not int or steps < 1):
        raise ValueError(f"should be a whole number from 1, or 'all', not {steps!r}.")
    return steps


def _is_vast(content: Any) -> bool:
    """Aliases let a few lines stand for billions of values, or for a list that holds itself."""
    waiting = [content]
    for _ in range(_MOST_VALUES):
        if not waiting:
            return False
        if isinstance(value := waiting.pop(), dict | list | tuple):
            waiting += value.values() if isinstance(value, dict) else value
        if len(waiting) > _MOST_VALUES:
            break
    return True


class _NoDates(SafeConstructor):
    """DVC fails on a date, and no key takes one."""

    def refuse_date(self, node: Any) -> None:
        place = f"{node.start_mark.name}, line {node.start_mark.line + 1}"
        raise UserError(f"{place}: YAML takes {node.value} for a date. Put it in quotes.")


_NoDates.add_constructor("tag:yaml.org,2002:timestamp", _NoDates.refuse_date)

Name = Annotated[str, AfterValidator(_check_name)]


class DatasetEntry(Settings):
    """A corpus, and what its models share."""

    corpus: CorpusSettings
    tokenizer: TokenizerSettings = TokenizerSettings()
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()
    decoding: dict[str, Any] = {}  # each key goes to the sampler or family that declares it
    mbr: MbrSettings = MbrSettings()
    scoring: ScoringSettings = ScoringSettings()
    outside: dict[
        Name, str | dict[str, str]
    ] = {}  # by system: its outputs for test, or a file for each split


class Lengths(Settings):
    """In the tokens of a model's checkpoint. By default, they hold what the data set's lengths hold."""

    source_length: int | None = Field(default=None, ge=3, le=MAX_TOKENS)
    target_length: int | None = Field(default=None, ge=3, le=MAX_TOKENS)


def _accept_a_recipes_name(given: Any) -> Any:
    return {"recipe": given} if isinstance(given, str) else given


class ModelEntry(Settings):
    dataset: str
    family: Choice = Choice(name="ardiff")
    noise_schedule: Choice | None = None  # the family's own by default, as is the next
    timestep_function: Choice | None = None
    # Short ways to set the timestep function's anchor, and the family's settings.
    anchor: float | None = None
    recipe: Annotated[dict[str, Any] | None, BeforeValidator(_accept_a_recipes_name)] = None
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    seeds: int = Field(default=1, ge=1, le=100)  # trainings, with `seed` and those that follow it
    grid: dict[str, Any] = {}  # values to try, by dotted key; the best on validation data is kept
    repeats: str | None = None  # another model, to train again with this seed
    imported: str | None = None  # a model folder, to take in place of training
    start: str | None = None  # a model folder, to train on from
    checkpoint: CheckpointSettings | None = None  # a pretrained network, to build on
    tokenizer: Lengths = Lengths()
    seen: bool | None = None  # whether the checkpoint was trained on this data, if ardiff does not know
    # Changes to the data set's sections of these names.
    network: dict[str, Any] = {}
    training: dict[str, Any] = {}
    decoding: dict[str, Any] = {}

    @model_validator(mode="wrap")
    @classmethod
    def _point_to_students(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        if isinstance(given, dict) and "teacher" in given and "teacher" not in cls.model_fields:
            raise ValueError("it has a teacher. Move the entry to students.")
        return validate(given)


class StudentEntry(ModelEntry):
    """A model that learns from another. It has its own section because DVC must see that dependency."""

    teacher: str
    distillation: DistillationSettings = DistillationSettings()


class ExperimentEntry(Settings):
    """Every combination of its models, samplers, steps, k and decoding settings."""

    kind: Kind = "main"
    models: list[str] = Field(min_length=1)  # names, or patterns such as anchor-*
    samplers: list[Choice] | None = Field(default=None, min_length=1)  # each family's default
    steps: list[Annotated[int | Literal["all"], PlainValidator(_check_steps)]] = Field(
        default=[20], min_length=1
    )
    k: list[Annotated[int, Field(ge=1, le=MAX_CANDIDATES)]] = Field(default=[1], min_length=1)
    decoding: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}  # values to try, by setting
    reranker: str | None = None  # a model that picks each winner, in place of MBR or the sampler's own order
    split: str = (
        "test"  # or valid, or a further test set. If it is not given, a main experiment takes them all.
    )
    sources: int | None = Field(default=None, ge=1)  # a fixed random subset; all by default


class Params(Settings):
    preset: Name  # names the report's folder and the MLflow experiment
    published: str | None = None  # the folder of a published report, to set the scores beside
    runtime: Runtime = Runtime()
    datasets: dict[Name, DatasetEntry] = Field(min_length=1)
    models: dict[Name, ModelEntry] = Field(min_length=1)
    students: dict[Name, StudentEntry] = {}
    experiments: dict[Name, ExperimentEntry] = Field(min_length=1)

    @classmethod
    def read(cls, path: Path) -> Self:
        """As YAML 1.2, like DVC: 8e-4 is a number and `no` is a word."""
        if not path.is_file():
            raise UserError(
                f"{path} does not exist. Go to an experiment folder, or make one with `ardiff init`."
            )
        yaml = YAML(typ="safe", pure=True)
        yaml.Constructor = _NoDates
        try:
            content = yaml.load(path)
        except (YAMLError, ValueError, RecursionError, TypeError) as error:
            raise UserError(
                f"{path} is not valid YAML. Mend it here: {' '.join(str(error).split())}"
            ) from None
        if _is_vast(content):
            raise UserError(
                f"{path} stands for more than {_MOST_VALUES:,} values. Check its aliases (*name)."
            )
        if isinstance(content, dict) and content.get("students", {}) is None:
            raise UserError(
                f"{path}: students is empty, which DVC cannot take. Write students: {{}}, or remove it."
            )
        return cls.parse(content, path)
