"""A sequence-to-sequence checkpoint, read by the transformers library from the Hub or from a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_TOKENS
from ardiff.corpus.checkpoint_tokenizer import CheckpointTokenizer
from ardiff.models.architecture import CheckpointSettings

_POSITIONS_SPARE = 40  # for the tokens around a text, and for a block of drafts past its end


def _library() -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import transformers  # deferred: it is optional, and takes seconds
    except ModuleNotFoundError:
        raise UserError(
            "a pretrained checkpoint needs the transformers library. "
            "Install ardiff's extra, with `pip install '.[pretrained]'` in its checkout."
        ) from None
    transformers.logging.disable_progress_bar()
    return transformers


class PretrainedCheckpoint:
    """Nothing is read until it is asked for. No code of the checkpoint's own is ever run."""

    def __init__(self, settings: CheckpointSettings, saved: Path | None = None) -> None:
        """`saved` has the `files` of a model folder, whose own weights replace the checkpoint's."""
        self.settings, self._saved = settings, saved
        self._where = str(saved or settings.name)
        self._options = {"trust_remote_code": False, "revision": None if saved else settings.revision}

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
            raise UserError(
                f"the checkpoint {self._where} cannot be read ({cause}). "
                "Check its name and the network, or name a folder that holds its files."
            ) from None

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
        """Only its special tokens are used. Older checkpoints keep those in their main configuration."""
        with self._reading() as library:
            try:
                return library.GenerationConfig.from_pretrained(
                    self._where, revision=self._options["revision"]
                )
            except OSError:
                return library.GenerationConfig.from_model_config(self.config)

    @cached_property
    def tokenizer(self) -> CheckpointTokenizer:
        options = self._options | {"config": self.config} | self.settings.languages()
        with self._reading() as library:
            theirs = library.AutoTokenizer.from_pretrained(self._where, **options)
        if len(theirs) < 2 * len(theirs.all_special_ids):  # the library makes an empty one from no files
            raise UserError(f"the checkpoint {self._where} has no tokenizer. Save its tokenizer there too.")
        return CheckpointTokenizer(theirs)

    def most_lengths(self) -> tuple[int, int]:
        """Of a source and of a target."""
        if not (most := getattr(self.config, "max_position_embeddings", None)):
            return MAX_TOKENS, MAX_TOKENS
        return most - len(self.tokenizer.split([self.settings.prompt])[0]), most - _POSITIONS_SPARE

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

    def files(self) -> dict[str, bytes]:
        """All but the weights."""
        configs = {"config.json": self.config, "generation_config.json": self.generation}
        return {
            name: each.to_json_string().encode() for name, each in configs.items()
        } | self.tokenizer.files()
