"""How a checkpoint is told its languages, and so which tokens frame a source and open a target.

mBART-50, NLLB and M2M100 force the target's code after the decoder's start token, mBART starts with the code,
and Marian finds it before the source.
"""

import re
from typing import Any, NamedTuple

from ardiff.core.errors import UserError, suggest
from ardiff.models.architecture import CheckpointSettings
from ardiff.tokens.checkpoint_tokenizer import CheckpointTokenizer

_CODE = re.compile(r"[a-z]{2,3}_[A-Z][A-Za-z]{1,3}")  # de_DE or deu_Latn


class Frame(NamedTuple):
    """In the checkpoint's own ids."""

    before: list[int]  # a source's first ids, with the prompt
    after: list[int]  # and its last
    opening: list[int]  # what the decoder reads in place of our start token


def _bare(code: str) -> str:
    """Marian writes >>deu<<, and M2M100 __de__."""
    return code.strip("<>_")


class Languages:
    def __init__(self, theirs: Any, settings: CheckpointSettings) -> None:
        """`theirs` is a tokenizer of the transformers library."""
        self._theirs, self._settings = theirs, settings
        self._in_source = hasattr(theirs, "supported_language_codes")
        if self._in_source:
            tokens = theirs.supported_language_codes
        else:
            tokens = filter(_CODE.fullmatch, theirs.all_special_tokens if hasattr(theirs, "src_lang") else ())
        ids = {token: theirs.convert_tokens_to_ids(token) for token in tokens}
        ids |= getattr(theirs, "lang_code_to_id", {})
        self._codes = {_bare(code): token for code, token in ids.items() if token != theirs.unk_token_id}
        self._source, self._target = (
            code and _bare(code) for code in (settings.source_language, settings.target_language)
        )
        self._stored_target = getattr(theirs, "tgt_lang", None)
        if self._codes and not self._in_source:
            theirs.src_lang = self._source if self._source in self._codes else theirs.src_lang
            # The library splits no target without one. Which one changes no token of the text.
            theirs.tgt_lang = (
                self._target if self._target in self._codes else theirs.tgt_lang or theirs.src_lang
            )

    @property
    def controls(self) -> set[int]:
        """The codes that are no text. A source may bring its own code for Marian."""
        return set() if self._in_source else set(self._codes.values())

    def check(self, generation: Any) -> None:
        name, asked = self._settings.name, {"source_language": self._source, "target_language": self._target}
        if self._in_source:  # Marian needs no telling of a source's language, or of its only target language
            own = not self._codes and self._target == self._theirs.target_lang
            asked = {"target_language": None if own else self._target}
        for key, code in asked.items():
            if code and not self._codes:
                raise UserError(
                    f"the checkpoint {name} has no language codes, so {key}: {code} would do nothing. "
                    "Remove it. A checkpoint that is told its task in words takes them as checkpoint.prompt."
                )
            if code and code not in self._codes:
                alike = [each for each in self._codes if each.startswith(code[:2].lower())]
                advice = f"Its codes include {', '.join(alike)}." if alike else suggest(code, self._codes)
                raise UserError(f"the checkpoint {name} has no {key} '{code}'. {advice}")
        told = self._target or self._stored_target or generation.forced_bos_token_id is not None
        if self.controls and not told and generation.decoder_start_token_id not in self.controls:
            raise UserError(
                f"the checkpoint {name} writes many languages, and nothing says which one is wanted. "
                f"Set checkpoint.target_language to one of its codes, such as {self._theirs.src_lang}."
            )

    def frame(self, tokenizer: CheckpointTokenizer, config: Any, generation: Any) -> Frame:
        (before, after), (lead, close) = tokenizer.frame(), tokenizer.for_targets().frame()
        target, prompt = self._codes.get(self._target or ""), self._settings.prompt.strip()
        words = tokenizer.their_split(prompt)
        if self._in_source and target is not None:
            words, target = [target, *(token for token in words if token not in self._codes.values())], None
        start, forced = generation.decoder_start_token_id, generation.forced_bos_token_id
        start = generation.bos_token_id if start is None else start
        if forced is not None:
            opening = [start, forced if target is None else target]
        elif start in self.controls:
            opening = [start if target is None else target]
        elif codes := [token for token in close if token in self.controls]:
            # mBART moves a target's last token to the front. NLLB's first tokenizer only looks as if it did.
            opening = [start, *codes] if config.model_type == "m2m_100" else codes
        else:
            opening = [start, *lead]
        return Frame(before + words, after, opening)
