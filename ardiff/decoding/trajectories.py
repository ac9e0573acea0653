"""Watching a sentence emerge: the likeliest token at each position after each step (Figure 3)."""

from typing import Any

from ardiff.decoding.candidates import CandidateMaker
from ardiff.reading.examples import Example

_MOST_INTERVALS = 20


def trace(maker: CandidateMaker, example: Example) -> dict[str, Any]:
    """The path of a source's first candidate."""
    tokenizer, architecture = maker.tokenizer, maker.model.architecture
    assert tokenizer is not None and maker.request.steps is not None
    sources, _ = architecture.encode(tokenizer, [example.source])
    wanted = {round(maker.request.steps * i / _MOST_INTERVALS) for i in range(_MOST_INTERVALS + 1)}
    path: dict[str, list[Any]] = {"steps": [], "tokens": [], "logits": []}
    with maker.computing():
        for step in maker.run(maker.encode(sources), maker.noise(sources, range(1)), 1):
            if step.number in wanted:
                tokens = step.tokens()[0].tolist()
                path["steps"].append(step.number)
                path["tokens"].append([tokenizer.piece(token) for token in tokens])
                path["logits"].append(step.logits()[0].tolist() if step.logits else [0.0] * len(tokens))
    return {"source": example.source, "reference": example.references[0], **path}
