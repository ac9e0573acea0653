"""CommonGen's metrics (Lin et al. 2020): one output for each concept set, against all its references."""

import re
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ardiff.metrics import coco, rouge
from ardiff.metrics.cider import cider
from ardiff.metrics.measure import Measure, Scores
from ardiff.metrics.protocol import References
from ardiff.metrics.protocols._bleu import BleuProtocol
from ardiff.metrics.translation import bleu_statistics

# Clitics, numbers, words, and any other character alone: the main rules of spaCy's English tokenizer.
_TOKEN = re.compile(
    r"n't\b|'(?:s|d|m|ll|re|ve)\b|\d+(?:[.,]\d+)+|\w+(?=n't\b)|\w+|\S",
    re.IGNORECASE,
)


def tokenize(text: str) -> str:
    return " ".join(_TOKEN.findall(text))


class CommonGen(BleuProtocol):
    reads_sources: ClassVar[bool] = True
    groups_rows: ClassVar[bool] = True
    blind_to: ClassVar[tuple[str, ...]] = ("tokenisation",)

    def measure(
        self, outputs: Sequence[str], references: References, sources: Sequence[str] | None
    ) -> Scores:
        """Rows with the same source are one set, and its first row's output stands for it."""
        sets = _concept_sets(sources) if sources is not None else [[row] for row in range(len(outputs))]

        def prepare(text: str) -> str:
            return tokenize(text.lower() if self.lowercase else text)

        firsts = [prepare(outputs[rows[0]]) for rows in sets]
        targets = [tuple(prepare(text) for row in rows for text in references[row]) for rows in sets]
        bleu = bleu_statistics(firsts, targets, "none", lowercase=False)
        overlaps = np.array(
            [_rouge_totals([(outputs[row], references[row]) for row in rows]) for rows in sets]
        )
        measures = {
            "bleu4": Measure("coco-bleu", bleu),
            "bleu3": Measure("coco-bleu", np.delete(bleu, [5, 9], axis=1)),  # without the 4-gram columns
            "rouge2": Measure("mean", overlaps[:, [1, 3]]),
            "rougeL": Measure("mean", overlaps[:, [2, 3]]),
            "cider": cider(firsts, targets),
        }
        not_measured = {}
        for name, metric in {"meteor": coco.meteor, "spice": coco.spice}.items():
            try:
                measures[name] = metric(firsts, targets)
            except coco.NotMeasured as reason:
                not_measured[name] = str(reason)
        case = "lc" if self.lowercase else "mixed"
        signature = (
            f"coco|tok:ardiff-en-1|case:{case}|reflen:closest|cider:x10|meteor:1.5 "
            f"{rouge.signature('rouge-score', summary_level=False)}|refs:row-by-row"
        )
        return Scores(signature, measures, not_measured)


def _concept_sets(sources: Sequence[str]) -> list[list[int]]:
    # Concepts are not sorted: the official dev set has "cut hair style" and "style hair cut" as two sets.
    rows: dict[tuple[str, ...], list[int]] = {}
    for row, source in enumerate(sources):
        rows.setdefault(tuple(source.split()), []).append(row)
    return list(rows.values())


def _rouge_totals(rows: list[tuple[str, tuple[str, ...]]]) -> list[float]:
    """The sums of ROUGE-1, 2 and L over every single reference, and the number of references."""
    scores = [rouge.f_scores(output, text, "rouge-score", False) for output, texts in rows for text in texts]
    return [*np.sum(scores, axis=0), len(scores)]
