"""One interface to a trained byte-level BPE and to BERT's WordPiece."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Self

import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from ardiff.core.errors import UserError
from ardiff.core.files import write_bytes
from ardiff.core.text import one_line

# Padding, start, end, mask, unknown.
_BPE_SPECIALS = ("<pad>", "<s>", "</s>", "<mask>", "<unk>")
_BERT_SPECIALS = ("[PAD]", "[CLS]", "[SEP]", "[MASK]", "[UNK]")

SENTENCE_SEPARATOR = "<S_SEP>"
_SPACED_SEPARATOR = re.compile(f" {SENTENCE_SEPARATOR}(?= )", re.IGNORECASE)
_SEARCHED_TEXTS = 1000

# BERT puts spaces around every punctuation mark. These take out the ones that English does not have.
_BERT_REPAIRS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r" ##|^##", ""),
        (r"< s _ sep >", SENTENCE_SEPARATOR),
        (r"` `", "``"),
        (r"' '(?! (?:s|t|d|m|re|ve|ll)\b)", "''"),
        (r"(?<=\w) n (['’]) t\b", r"n\1t"),
        (r"(?<=[\w.]) (['’]) (s|t|d|m|re|ve|ll)\b", r"\1\2"),
        (r"(?<=\d) ([.:]) (?=\d)", r"\1"),
        (r"(?<=\d) , (?=\d{3}\b)", ","),
        (r"(?<=\b[a-z]) \. (?=[a-z] \.)", "."),
        (r"(?<=\w) ([-/]) (?=\w)", r"\1"),
        (r"- -", "--"),
        (r"([$£€]) (?=\d)", r"\1"),
        (r"([(\[]) ", r"\1"),
        (r" ([.,;:!?%)\]])", r"\1"),
    ]
]


class Tokenizer:
    """Text to ids and back. `pad`, `start`, `end`, `mask` and `unknown` are the special ids."""

    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        self._is_bert = isinstance(backend.model, models.WordPiece)
        names = _BERT_SPECIALS if self._is_bert else _BPE_SPECIALS
        ids: list[int] = [token for token in map(backend.token_to_id, names) if token is not None]
        if len(ids) < len(names):
            raise ValueError(f"it lacks one of {', '.join(names)}")
        if ids[0] != 0:
            raise ValueError(f"{names[0]} must be token 0")
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True  # "<pad>" typed by a user is just text
        self._backend = backend
        self._special = frozenset(ids)
        self.pad, self.start, self.end, self.mask, self.unknown = ids
        self.vocab_size: int = backend.get_vocab_size()

    @classmethod
    def train(cls, texts: Iterable[str], vocab_size: int) -> Self:
        """Learn a byte-level BPE of at most `vocab_size` entries. The same texts give the same result."""
        backend, texts = _byte_level(models.BPE(), add_prefix_space=True), iter(texts)
        first = list(islice(texts, _SEARCHED_TEXTS))
        # BPE never merges across punctuation, so it would spend five tokens on each separator.
        whole = _SPACED_SEPARATOR.findall(" ".join(first))[:1]
        trainer = trainers.BpeTrainer(
            vocab_size=vocab_size - len(whole),
            special_tokens=list(_BPE_SPECIALS),
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        backend.train_from_iterator(chain(first, texts), trainer)
        backend.add_tokens(whole)
        return cls(backend)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a tokenizer.json, BERT's vocab.txt, or a BPE's vocab.json with merges.txt beside it."""
        try:
            if path.suffix == ".txt":
                bert = tokenizers.BertWordPieceTokenizer(str(path), lowercase=True)
                return cls(tokenizers.Tokenizer.from_str(bert.to_str()))
            if path.name.endswith("vocab.json"):
                merges = path.with_name(path.name.replace("vocab.json", "merges.txt"))
                return cls(_byte_level(models.BPE.from_file(str(path), str(merges)), add_prefix_space=False))
            return cls(tokenizers.Tokenizer.from_file(str(path)))
        except Exception as error:  # the library raises nothing narrower
            raise UserError(
                f"{path} is not a usable tokenizer ({error}). Give the one that the model was trained with."
            ) from None

    def __eq__(self, other: object) -> bool:
        return type(other) is Tokenizer and self.to_bytes() == other.to_bytes()

    def for_targets(self) -> Self:
        """A checkpoint for translation may split its targets in another way than its sources."""
        return self

    def to_bytes(self) -> bytes:
        return self._backend.to_str().encode()

    def save(self, path: Path) -> None:
        write_bytes(path, self.to_bytes())

    def split(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each whole text, with no start or end token."""
        clean = [one_line(text).strip() for text in texts]
        return [row.ids for row in self._backend.encode_batch_fast(clean, add_special_tokens=False)]

    def wrap(
        self, rows: Sequence[list[int]], length: int, keeps_end: bool = False
    ) -> tuple[list[list[int]], int]:
        """Put each row between the start and end tokens, within `length`, and count the rows cut."""
        room = length - 2
        kept = slice(-room, None) if keeps_end else slice(room)
        return [[self.start, *row[kept], self.end] for row in rows], sum(len(row) > room for row in rows)

    def encode(self, texts: Sequence[str], length: int) -> tuple[list[list[int]], int]:
        """Rows of at most `length` ids as a model takes them, and the number of texts that were cut."""
        return self.wrap(self.split(texts), length)

    def decode(self, rows: Iterable[Iterable[int]]) -> list[str]:
        """One line of text a row. Special tokens are deleted wherever they stand."""
        kept = [[token for token in map(int, row) if token not in self._special] for row in rows]
        texts = map(self._join_word_pieces, kept) if self._is_bert else self._backend.decode_batch(kept)
        return [one_line(text).strip() for text in texts]

    def continuations(self) -> frozenset[int]:
        """The tokens that join the one before them without a space, which a byte-level BPE writes as Ġ."""
        pieces = self._backend.get_vocab().items()
        found = (
            i for text, i in pieces if (text.startswith("##") if self._is_bert else text[:1] not in "Ġ ")
        )
        return frozenset(found) - self._special

    def _join_word_pieces(self, row: list[int]) -> str:
        text = " ".join(filter(None, map(self._backend.id_to_token, row)))
        for pattern, replacement in _BERT_REPAIRS:
            text = pattern.sub(replacement, text)
        return text


def _byte_level(model: models.Model, add_prefix_space: bool) -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer(model)
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space)
    backend.decoder = decoders.ByteLevel()
    return backend
