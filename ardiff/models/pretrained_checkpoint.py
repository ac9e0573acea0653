"""A sequence-to-sequence checkpoint, read by the transformers library from the Hub or from a folder."""

import json
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ardiff.core.errors import UserError
from ardiff.core.files import json_bytes, read_json
from ardiff.core.limits import MAX_TOKENS
from ardiff.models.architecture import CheckpointSettings
from ardiff.models.checkpoint_languages import Frame, Languages
from ardiff.tokens.checkpoint_tokenizer import CheckpointTokenizer
from ardiff.tokens.tokenizer import Tokenizer

_POSITIONS_SPARE = 40  # for the tokens around a text, and for a block of drafts past its end
_CHARACTERS = "characters.json"
_INSTALL = "Install ardiff's extra, with `pip install '.[pretrained]'` in its checkout."

# It advises a change to Flan-T5's configuration, which users can neither make nor need.
logging.getLogger("transformers.modeling_utils").addFilter(lambda said: "NOT tie" not in said.getMessage())


def _library() -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import transformers  # deferred: it is optional, and takes seconds
    except ModuleNotFoundError:
        raise UserError(f"a pretrained checkpoint needs the transformers library. {_INSTALL}") from None
    found = transformers.__version__  # on a packed job's host, pip has not checked it
    if tuple(map(int, found.split(".")[:2])) < (5, 27):
        raise UserError(f"a pretrained checkpoint needs transformers 5.27 or newer, not {found}. Upgrade it.")
    transformers.logging.disable_progress_bar()
    return transformers


def _without_paths(settings: dict[str, Any]) -> dict[str, Any]:
    """The library notes where it found each file, and finds them anew whenever it loads."""
    places = "name_or_path", "_file", "_spm", "_dir", "vocab"
    return {
        key: each for key, each in settings.items() if not (isinstance(each, str) and key.endswith(places))
    }


class Extensible(ABC):
    """A model on a checkpoint, whose vocabulary training may extend."""

    learns_characters = True

    @abstractmethod
    def extend(self, tokenizer: Tokenizer) -> None:
        """Give weights to the `characters` that this tokenizer has beyond those of the model's own."""


class PretrainedCheckpoint:
    """Little is read until it is asked for. No code of the checkpoint's own is ever run."""

    def __init__(self, settings: CheckpointSettings, saved: Path | None = None) -> None:
        """`saved` has the `files` of a model folder, whose own weights replace the checkpoint's."""
        self.settings, self._saved = settings, saved
        self._where = str(saved or settings.name)
        self._options = {"trust_remote_code": False, "revision": None if saved else settings.revision}
        if not saved and (settings.source_language or settings.target_language):
            _ = self._languages  # so that the plan refuses a wrong code, before anything trains

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.settings, self._saved)

    @contextmanager
    def _reading(self) -> Iterator[Any]:
        library = _library()
        try:
            yield library
        except (UserError, MemoryError):
            raise
        except Exception as error:  # the library, the Hub's client and each file format have their own
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            remedy = "Check its name and the network, or name a folder that holds its files."
            if "sentencepiece" in str(error).lower() and not library.utils.is_sentencepiece_available():
                cause, remedy = "its tokenizer needs the sentencepiece library", _INSTALL
            elif isinstance(error, ImportError):
                cause, remedy = cause.partition(". ")[0], "Install that library with pip."
            raise UserError(f"the checkpoint {self._where} cannot be read ({cause}). {remedy}") from None

    @cached_property
    def config(self) -> Any:
        with self._reading() as library:
            config = library.AutoConfig.from_pretrained(self._where, **self._options)
        if (
            not config.is_encoder_decoder
            or type(config) not in library.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        ):
            raise UserError(
                f"the checkpoint {self._where} is a {config.model_type} model, which does not turn one text "
                "into another with an encoder and a decoder. Choose one such as google-t5/t5-small."
            )
        return config

    @cached_property
    def generation(self) -> Any:
        """Only its special and banned tokens are used. Older checkpoints keep those in `config`."""
        with self._reading() as library:
            try:
                return library.GenerationConfig.from_pretrained(
                    self._where, revision=self._options["revision"]
                )
            except OSError:
                return library.GenerationConfig.from_model_config(self.config)

    @cached_property
    def _their_tokenizer(self) -> Any:
        options = self._options | {"config": self.config}
        with self._reading() as library:
            theirs = library.AutoTokenizer.from_pretrained(self._where, **options)
        # From no files, the library makes one of special tokens and a space.
        if not theirs.get_vocab().keys() - {*theirs.all_special_tokens, *theirs.get_added_vocab(), "▁"}:
            raise UserError(f"the checkpoint {self._where} has no tokenizer. Save its tokenizer there too.")
        return theirs

    @cached_property
    def _languages(self) -> Languages:
        languages = Languages(self._their_tokenizer, self.settings)
        if not self._saved:  # whatever a model was trained with, it must open
            languages.check(self.generation)
        return languages

    @cached_property
    def ends(self) -> list[int]:
        """The tokens at which a text stops, the usual one first."""
        ends = self.generation.eos_token_id
        return (
            ends if isinstance(ends, list) else [self._their_tokenizer.eos_token_id if ends is None else ends]
        )

    @cached_property
    def tokenizer(self) -> CheckpointTokenizer:
        theirs, special = self._their_tokenizer, self.generation
        rowless = range(getattr(self.config, "vocab_size", len(theirs)), len(theirs))  # some BARTs' <mask>
        framing = {*self.ends, special.decoder_start_token_id, special.forced_bos_token_id}
        controls = {*framing.intersection(theirs.all_special_ids), *self._languages.controls, *rowless}
        stored = self._saved and self._saved / _CHARACTERS
        characters = read_json(stored) if stored and stored.exists() else ""
        return CheckpointTokenizer(
            theirs, controls, characters, prompted=bool(self.settings.prompt.strip()), warns=bool(self._saved)
        )

    def frame(self) -> Frame:
        return self._languages.frame(self.tokenizer, self.config, self.generation)

    def most_lengths(self) -> tuple[int, int]:
        """Of a source and of a target."""
        if not (most := getattr(self.config, "max_position_embeddings", None)):
            return MAX_TOKENS, MAX_TOKENS
        before, after, _ = self.frame()  # a source's length already counts two such tokens
        return most - max(0, len(before + after) - 2), most - _POSITIONS_SPARE

    def check_lengths(self, source_length: int, target_length: int) -> None:
        S, N = self.most_lengths()
        if source_length > S or target_length > N:
            raise UserError(
                f"the checkpoint {self._where} takes a source_length of at most {S}, and a "
                f"target_length of at most {N}. Lower them under the model's tokenizer."
            )

    def network(self, dropout: float | None = None, with_weights: bool = True) -> nn.Module:
        """`dropout` replaces each of the checkpoint's rates that is not 0."""
        rates = {key for key, rate in self.config.to_dict().items() if "dropout" in key and rate}
        config = type(self.config).from_dict(
            self.config.to_dict() | ({} if dropout is None else dict.fromkeys(rates, dropout))
        )
        with self._reading() as library:
            from transformers.initialization import no_init_weights

            kind = library.AutoModelForSeq2SeqLM
            # Named here, since a configuration could otherwise ask for a kernel from the Hub, which is code.
            fused = library.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING[type(config)]._supports_sdpa
            how = {"dtype": torch.float32, "attn_implementation": "sdpa" if fused else "eager"}
            if with_weights and not self._saved:
                return kind.from_pretrained(self._where, config=config, **how, **self._options)
            with no_init_weights():
                network = kind.from_config(config, **how, trust_remote_code=False)
            network.tie_weights()
            return network

    def files(self, tokenizer: CheckpointTokenizer) -> dict[str, bytes]:
        """All but the weights. `tokenizer` is the model's, which training may have extended."""
        configs = {"config.json": self.config, "generation_config.json": self.generation}
        files = {name: each.to_json_string().encode() for name, each in configs.items()} | tokenizer.files()
        for name in (*configs, "tokenizer_config.json"):
            files[name] = json_bytes(json.loads(files[name], object_hook=_without_paths))
        return files | ({_CHARACTERS: json_bytes(tokenizer.characters)} if tokenizer.characters else {})
