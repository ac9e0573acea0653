"""How outputs are compared with references. Each protocol is one file in `protocols/`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from ardiff.core.errors import UserError
from ardiff.core.parts import SettingsPart
from ardiff.metrics.measure import Measure, OwnFormula, Scores, ratio
from ardiff.reading.text_traits import disagreements

References = Sequence[tuple[str, ...]]  # of each source: at least one, and none blank


def scored_rows(references: Sequence[Sequence[str]]) -> list[bool]:
    """Those that have a reference; or all if none has, for a protocol that needs no references."""
    filled = [bool("".join(texts).strip()) for texts in references]
    return filled if any(filled) else [True] * len(filled)


class ScoringProtocol(SettingsPart):
    """A score is `value` of the sum, over the sources, of their rows of `statistics`.

    A subclass defines `statistics` and perhaps `value`, and its fields are its settings.
    """

    kind: ClassVar[str] = "protocols"
    # The metric by which training chooses its checkpoint: bleu, rouge, or None to leave it to the others.
    validation: ClassVar[str | None] = "bleu"
    needs_references: ClassVar[bool] = True
    reads_plain_text: ClassVar[bool] = False  # tokenised text is joined even where all files are tokenised
    tolerance: ClassVar[float] = 1e-6  # points by which sums of floats may differ on another machine
    reads_sources: ClassVar[bool] = True
    groups_rows: ClassVar[bool] = False  # it reads sources only to join the rows of one example
    # What its texts keep without being cleaned or warned of, as the protocol has its own rules for it.
    blind_to: ClassVar[tuple[str, ...]] = ("sentence-marks",)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self._defines("statistics") or self._defines("measure")):
            raise ValueError(
                f"{type(self).__name__} has no method statistics(self, outputs, references, sources). "
                "Define it."
            )
        return self

    @classmethod
    def declared(cls, shared: Mapping[str, Any]) -> dict[str, Any]:
        """Of the settings given to all protocols alike, those that this one has."""
        return {key: value for key, value in shared.items() if key in cls.model_fields and value is not None}

    def pinned(self) -> dict[str, Any]:
        """Check what it needs from outside, before any training. Give the settings that fix its version."""
        return {}

    def statistics(
        self, outputs: Sequence[str], references: References, sources: Sequence[str] | None
    ) -> Mapping[str, np.ndarray]:
        """For each metric, the main one first: scores [sources], or rows of counts [sources, counts].

        Each argument has one entry per source. That of `references` is a tuple of texts.
        """
        raise NotImplementedError

    def value(self, metric: str, totals: np.ndarray) -> float:
        """A metric's score, from its rows summed over some sources. Higher is better.

        A single score per source stands for the row (score, 1), so by default this gives their mean.
        """
        return float(ratio(totals[0], totals[1]))

    def score(
        self,
        outputs: Sequence[str],
        references: Sequence[Sequence[str]],
        sources: Sequence[str] | None = None,
    ) -> Scores:
        """Score each output against its own references. A row without any is left out, unless all are so."""
        for name, rows in {"lists of references": references, "sources": sources}.items():
            if rows is not None and len(rows) != len(outputs):
                raise UserError(f"{len(outputs)} outputs but {len(rows)} {name}. Give one for each output.")
        # A blank reference beside a real one would excuse a short output from the brevity penalty.
        targets = [tuple(text for text in texts if text.strip()) for texts in references]
        if not any(targets) and (self.needs_references or not targets):
            raise UserError("there is no reference text to score against. Check the references.")
        kept = scored_rows(targets)
        scores = self.measure(
            list(compress(outputs, kept)),
            list(compress(targets, kept)),
            None if sources is None else list(compress(sources, kept)),
        )
        name = type(self).__module__.rpartition(".")[2].replace("_", "-")
        signature = f"protocol:{name} {scores.signature}".strip() + " no-reference:left-out" * (not all(kept))
        return replace(scores, signature=signature)

    def measure(
        self, outputs: Sequence[str], references: References, sources: Sequence[str] | None
    ) -> Scores:
        """The built-in protocols define this instead, to use ardiff's own formulas and signatures."""
        found = self.statistics(outputs, references, sources)
        if not (isinstance(found, Mapping) and found and all(isinstance(name, str) for name in found)):
            raise UserError(f'{type(self).__name__}.statistics should return {{"metric name": array, …}}.')
        signature = "|".join(f"{key}:{value}" for key, value in self.model_dump().items())
        return Scores(signature, {name: self._measure(name, found[name], len(outputs)) for name in found})

    def as_counted(self, text: str) -> str:
        """`text` without the marks that this protocol understands, which are no leftovers."""
        return text

    def cautions(self, outputs: Sequence[str], references: Sequence[str]) -> list[str]:
        """Why the scores of these texts could mislead. `references` are those of all the sources."""
        blind_to = (*self.blind_to, *(["case"] if getattr(self, "lowercase", True) else []))
        found = disagreements(*([self.as_counted(text) for text in texts] for texts in (outputs, references)))
        return [message for trait, message in found.items() if trait not in blind_to]

    def _measure(self, metric: str, given: Any, sources: int) -> Measure:
        where = f"{type(self).__name__}.statistics, metric '{metric}'"
        try:
            rows = np.array(given, np.float64)
        except (TypeError, ValueError):
            raise UserError(f"{where}: this is not a table of numbers. Return a NumPy array.") from None
        if rows.ndim not in (1, 2) or len(rows) != sources or not rows.size:
            raise UserError(
                f"{where}: the shape is {rows.shape} for {sources} sources. Give one row to each."
            )
        if not np.isfinite(rows).all():
            raise UserError(f"{where}: it holds NaN or infinity. Check what it does with an empty output.")
        if rows.size == sources:
            rows = np.column_stack([rows, np.ones(sources)])
        if not self._defines("value"):
            if rows.shape[1] != 2:
                raise UserError(
                    f"{where}: each row has {rows.shape[1]} counts. Define value to combine them."
                )
            return Measure("mean", rows / [100, 1])  # a stored mean is shown times 100
        with np.errstate(all="ignore"):
            value = np.asarray(self.value(metric, rows.sum(axis=0)), np.float64)
        if value.ndim or not np.isfinite(value):
            raise UserError(
                f"{type(self).__name__}.value gave {value} for '{metric}'. Return a finite number."
            )
        return OwnFormula(rows, partial(self.value, metric))

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(ScoringProtocol, method)
