"""The settings that fix a model's shape."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, model_validator

from ardiff.core.limits import MAX_TOKENS, PAD
from ardiff.core.parts import Choice
from ardiff.core.settings import Settings
from ardiff.nn.settings import NetworkSettings
from ardiff.tokens.source_form import SourceForm, recased
from ardiff.tokens.tokenizer import Tokenizer


class CheckpointSettings(Settings):
    """A pretrained network, written as its name or as `{name: …, setting: …}`."""

    name: str = Field(min_length=1)  # on the Hugging Face Hub, or a folder
    revision: str | None = None  # a commit, tag or branch on the Hub
    prompt: str = ""  # put before every source, such as T5's "summarize:"
    source_language: str | None = None  # these two are for multilingual checkpoints, in their own codes
    target_language: str | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _accept_a_name(cls, given: Any, validate: Any) -> Any:
        return validate({"name": given} if isinstance(given, str) else given)


class Architecture(Settings):
    """A model as `params.yaml` describes it, before its tokenizer exists."""

    family: Choice
    noise_schedule: Choice | None = None  # these two are for families that take them
    timestep_function: Choice | None = None
    network: NetworkSettings
    checkpoint: CheckpointSettings | None = None
    source_length: int = Field(ge=3, le=MAX_TOKENS)
    target_length: int = Field(ge=3, le=MAX_TOKENS)
    lowercase: bool = False  # the training text was, so sources must be
    word_separator: str = " "  # what stood between the words of a training source
    source_form: SourceForm | None = None  # known once the data is tokenized

    @property
    def anchor(self) -> float | None:
        return self.timestep_function.settings.get("anchor") if self.timestep_function else None

    def encode(self, tokenizer: Tokenizer, sources: Sequence[str]) -> tuple[list[list[int]], int]:
        """Sources as the model met them in training, and the number that were cut."""
        texts = []
        for source in sources:
            text = (self.source_form or SourceForm.guessed(tokenizer, source)).plain(source)
            text = recased(text, "lower" if self.lowercase else None)
            texts.append(text if self.word_separator == " " else self.word_separator.join(text.split()))
        keeps_end = bool(self.source_form and self.source_form.keeps_end)
        return tokenizer.wrap(tokenizer.split(texts), self.source_length, keeps_end)


class Vocabulary(Settings):
    """What a network needs to know of its tokenizer."""

    size: int = Field(ge=4, le=10_000_000)
    start: int = Field(ge=1)
    end: int = Field(ge=1)
    mask: int = Field(ge=1)
    continuations: frozenset[int] = Field(default=frozenset(), repr=False)  # the tokens that start no word

    @property
    def pad(self) -> int:
        return PAD


def route_short_keys(given: dict[str, Any]) -> dict[str, Any]:
    """Hand what `params.yaml` gives under `recipe` to the parts that own it."""
    routed = {key: value for key, value in given.items() if value is not None}
    recipe = dict(routed.pop("recipe", {}))
    if "timesteps" in recipe:
        if "timestep_function" in routed:
            raise ValueError("recipe.timesteps and timestep_function mean the same. Keep the second.")
        routed["timestep_function"] = recipe.pop("timesteps")
    if recipe:
        routed["family"] = Choice.model_validate(routed["family"]).changed(**recipe)
    return routed
