"""Bringing outputs and references to plain text, so that a score counts only what a reader would see.

Each file is judged as a whole, and clean text is left as it is.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from ardiff.metrics.leftovers import LEFTOVERS
from ardiff.metrics.measure import Scores
from ardiff.metrics.protocol import ScoringProtocol
from ardiff.metrics.tokenised import Form, detokenised, unescaped
from ardiff.tokens.source_form import RUNS, SourceForm

_SAMPLED_POOLS, _SAMPLED_CANDIDATES = 100, 20
_STRAY = (
    0.01  # of the texts: public test sets have a few odd characters, and their scores must stay comparable
)
_PLAIN = SourceForm(kept=[RUNS, "\t", "\u200c", "\u200d"])  # the joiners are part of some words' spelling

Rows = Sequence[Sequence[str]]  # for each example, its texts in one file


def _normalised(text: str) -> str:
    """Line breaks stay, as they part a summary's sentences."""
    return "\n".join(map(_PLAIN.plain, text.split("\n")))


_ORDER = [*(leftover.removed for leftover in LEFTOVERS), _normalised]


@dataclass
class _Side:
    """The texts of one file, and what has been done to them."""

    texts: list[str]
    steps: list[Callable[[str], str]] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, rows: Rows) -> "_Side":
        return cls([text for row in rows for text in row if text.strip()])

    def undergo(self, name: str, step: Callable[[str], str]) -> None:
        before, self.texts = self.texts, list(map(step, self.texts))
        self.steps += [step] * (before != self.texts)
        # No score tells one kind of space from another, so the signature need not.
        self.names += [name] * (" ".join(before).split() != " ".join(self.texts).split())

    def cleaned(self, text: str) -> str:
        for step in self.steps:
            text = step(text)
        return text


@dataclass(frozen=True)
class Cleaned:
    outputs: list[str]
    references: list[list[str]]
    names: list[str]  # of what was removed or changed, on any side


def cleaned(
    protocol: ScoringProtocol,
    outputs: Sequence[str],
    reference_files: Sequence[Rows],
    taught: Sequence[str] | None = None,
) -> Cleaned:
    """The texts for `protocol` to score, with the references of all the files joined row by row.

    For a model's own outputs, `taught` holds targets that it was trained on. The outputs then lose only the
    marks that the data has, since any others are the model's mistakes, which its users would see too.
    """
    ours = _Side.of([outputs if taught is None else taught])
    sides = [ours, *map(_Side.of, reference_files)]
    _remove_leftovers(sides, protocol.as_counted, protocol.blind_to)
    forms = [Form.of(side.texts) for side in sides]
    if taught is not None:
        ours.steps = [step for step in _ORDER if any(step in side.steps for side in sides)]
        written = Form.of(list(map(ours.cleaned, outputs)))
        if written.tokenised is False:  # a checkpoint may write plain text whatever it was tuned on
            forms[0] = written
    _match_forms(sides, forms, protocol)
    references = [
        [side.cleaned(text) for side, row in zip(sides[1:], rows, strict=True) for text in row]
        for rows in zip(*reference_files, strict=True)
    ]
    return Cleaned(
        list(map(ours.cleaned, outputs)), references, [name for side in sides for name in side.names]
    )


def cleaner(sample: Sequence[str]) -> tuple[Callable[[str], str], list[str]]:
    """For candidates that are compared with each other: what cleans texts like these, and its names."""
    side = _Side.of([sample])
    _remove_leftovers([side], str, ["sentence-marks"])
    return side.cleaned, side.names


def sampling(pools: Iterable[list[str]]) -> tuple[Iterator[list[str]], list[str]]:
    """The same pools, and some candidates of the first ones."""
    rest = iter(pools)
    first = list(islice(rest, _SAMPLED_POOLS))
    return chain(first, rest), [text for pool in first for text in pool[:_SAMPLED_CANDIDATES]]


def signed(scores: Scores, names: Sequence[str]) -> Scores:
    cleanings = f" cleaned:{','.join(sorted(set(names)))}" if names else ""
    return replace(scores, signature=scores.signature + cleanings)


def _remove_leftovers(sides: list[_Side], as_counted: Callable[[str], str], kept: Collection[str]) -> None:
    for leftover in (each for each in LEFTOVERS if each.name not in kept):
        seen = [list(map(as_counted, side.texts)) for side in sides]
        for place, side in enumerate(sides):
            if leftover.is_in(seen[place], seen[:place] + seen[place + 1 :]):
                side.undergo(leftover.name, leftover.removed)
    odd = (
        sum(_normalised(text) != text.strip() for text in side.texts) / (len(side.texts) or 1)
        for side in sides
    )
    if max(odd) > _STRAY:
        for side in sides:
            side.undergo("unicode", _normalised)


def _match_forms(sides: list[_Side], forms: list[Form], protocol: ScoringProtocol) -> None:
    """Files that are tokenised or escaped alike stay so, as published scores on such text do."""
    blind_to, wanted = protocol.blind_to, [Form(False, False, None)] * protocol.reads_plain_text

    def differ(trait: str) -> bool:
        return {getattr(form, trait) for form in (*forms, *wanted)} >= {True, False}

    escapes = differ("escaped") and "escapes" not in blind_to
    unlike = any(map(differ, ("tokenised", "escaped", "splits_before_nt"))) and "tokenisation" not in blind_to
    for side, form in zip(sides, forms, strict=True):
        if form.tokenised and (unlike or (escapes and form.escaped)):
            side.undergo("tokenisation", detokenised)
        elif escapes and form.escaped:
            side.undergo("escapes", unescaped)
