"""What the protocols share that ask a pretrained network: which one, at which revision, in which language."""

import os
import re
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from ardiff.core.code import hash_code
from ardiff.core.errors import UserError
from ardiff.core.files import hash_files, hash_values
from ardiff.metrics.judging import Item, judged
from ardiff.metrics.language import Language
from ardiff.metrics.protocol import ScoringProtocol
from ardiff.reading.text_traits import sampled

_REVISIONS = {
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "distilbert/distilgpt2": "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    "FacebookAI/roberta-large": "722cf37b1afa9454edce342e7895e588b6ff1d59",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "google-bert/bert-base-multilingual-cased": "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    "distilbert/distilbert-base-uncased": "12040accade4e8a0f71eabdb258fecc2e7e948be",
}
_FULL_NAMES = {name.partition("/")[2]: name for name in _REVISIONS}  # the Hub knows these short ones too
_EXTRA = "transformers", "py3langid"
_TELLING_TEXTS = 50
_CLEARLY = 30  # nats by which another language must lead English: about one sentence of German

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # the Hub's client reads it once, on import


def networks() -> ModuleType:
    from ardiff.metrics import networks  # deferred: torch and transformers take seconds

    return networks


@cache
def _code() -> str:
    return hash_values(hash_code(Path(__file__).parents[1] / "networks.py"), version("transformers"))


@cache
def _hash_once(*versions: tuple[Path, int]) -> str:
    return hash_files(*(file for file, _ in versions))


@cache
def _hub_commit(name: str, revision: str) -> str:
    from huggingface_hub import hf_hub_download  # slow to import

    with networks().reading(name):
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name


def _foreign_language(texts: Sequence[str]) -> str | None:
    """That of the texts, if it is clearly not English."""
    import py3langid  # deferred: it is optional

    sample = list(sampled(texts).values())
    ranking = py3langid.rank(" ".join(sample[:: 1 + len(sample) // _TELLING_TEXTS]))
    language, likelihood = ranking[0]
    return language if likelihood - dict(ranking)["en"] > _CLEARLY else None


class PretrainedProtocol(ScoringProtocol):
    validation: ClassVar[str | None] = None
    reads_sources: ClassVar[bool] = False
    blind_to: ClassVar[tuple[str, ...]] = ()
    tolerance: ClassVar[float] = 1e-3  # a network's sums end differently on each device and in each batch
    english_model: ClassVar[str]
    other_model: ClassVar[str]  # completes "Name …" for a user whose texts are in another language

    model: str | None = Field(default=None, min_length=1)  # on the Hugging Face Hub, or a folder
    revision: str | None = Field(default=None, min_length=1)  # a commit, tag or branch on the Hub
    language: Language = "en"
    lowercase: bool = False

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if lacking := [library for library in _EXTRA if not find_spec(library)]:
            raise ValueError(
                f"this protocol needs the {lacking[0]} library. "
                "Install ardiff's extra, with `pip install '.[pretrained]'` in its checkout."
            )
        if not self.model and self.language != "en":
            raise ValueError(self._only_english(f"the language is '{self.language}'"))
        return self

    def _only_english(self, finding: str) -> str:
        return (
            f"{finding}, but the default model, {self.english_model}, knows only English. Name "
            f"{self.other_model}, with `model: NAME` in the protocol's entry, or with --model NAME."
        )

    @abstractmethod
    def check_model(self) -> None:
        """Refuse one of the wrong kind, without fetching its weights."""

    @abstractmethod
    def judge(self, items: Sequence[Item], device: str) -> list[list[float]]:
        """A row of numbers for each item."""

    @property
    def _is_folder(self) -> bool:
        return os.path.isdir(self.model or "")  # noqa: PTH112, as `Path.is_dir` fails on a very long name

    @property
    def model_name(self) -> str:
        name = self.model or self.english_model
        return name if self._is_folder else _FULL_NAMES.get(name, name)

    @property
    def commit(self) -> str:
        """For a folder, a hash of its files."""
        if self._is_folder:
            files = sorted(filter(Path.is_file, Path(self.model_name).absolute().glob("[!.]*")))
            return _hash_once(*((file, file.stat().st_mtime_ns) for file in files))
        revision = self.revision or _REVISIONS.get(self.model_name, "main")
        return revision if re.fullmatch("[0-9a-f]{40}", revision) else _hub_commit(self.model_name, revision)

    def pinned(self) -> dict[str, Any]:
        self.check_model()
        return {"revision": self.commit}

    def signature(self, *details: str) -> str:
        name = Path(self.model_name).resolve().name if self._is_folder else self.model_name
        case = "lc" if self.lowercase else "mixed"
        return "|".join([f"model:{name}", f"revision:{self.commit}", f"case:{case}", *details])

    def refuse_other_languages(self, texts: Sequence[str]) -> None:
        """The setting `language` is English by default, so the texts themselves must be asked."""
        if not self.model and (language := _foreign_language(texts)):
            raise UserError(self._only_english(f"the texts look like '{language}'"))

    def rows(self, items: Sequence[Item], *identity: object) -> np.ndarray:
        """What `judge` gives. `identity` holds the settings that it reads, besides the model."""

        def prepared(text: str) -> str:
            return (text.lower() if self.lowercase else text).replace("\n", " ").strip()

        label = type(self).__name__.lower()
        ready = [tuple(map(prepared, item)) for item in items]
        return judged(ready, self.judge, hash_values(_code(), label, self.commit, identity), label)
