"""Signs of the usual failures of parallel decoding: short, empty and stuttering outputs."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from ardiff.reading.text_traits import spaced_out


def diagnose(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """A source's reference length is the mean over its references. Unspaced scripts count by character."""
    outputs = [spaced_out(hypothesis).split() for hypothesis in hypotheses]
    words = sum(map(len, outputs))
    compared_words, reference_words = 0, 0.0
    for output, texts in zip(outputs, references, strict=True):
        lengths = [length for text in texts if (length := len(spaced_out(text).split()))]
        compared_words += len(output) * bool(lengths)
        reference_words += sum(lengths) / max(len(lengths), 1)
    repeats = sum(before == word for output in outputs for before, word in pairwise(output))
    return {
        "length_ratio": compared_words / max(reference_words, 1),
        "empty_rate": 100 * outputs.count([]) / max(len(outputs), 1),
        "repeat_rate": 100 * repeats / max(words, 1),
    }


def _loops(texts: Sequence[list[str]]) -> float:
    """The per cent of runs of three words that have already occurred in their text."""
    runs = [list(zip(words, words[1:], words[2:], strict=False)) for words in texts]
    return 100 * sum(len(each) - len(set(each)) for each in runs) / max(sum(map(len, runs)), 1)


def collapse(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """Signs of outputs that go round in circles, or would suit any source as well as their own."""
    outputs = [spaced_out(text).lower().split() for text in hypotheses]
    targets = [spaced_out(texts[0]).lower().split() for texts in references]

    def shared(shift: int) -> int:
        pairs = zip(outputs, targets[shift:] + targets[:shift], strict=True)
        return sum(len(set(output) & set(target)) for output, target in pairs)

    by_chance = fmean(shared(shift) for shift in range(1, 6))
    return {"loop_rate": _loops(outputs) - _loops(targets), "source_gain": (shared(0) + 1) / (by_chance + 1)}
