"""The paper's terms, each explained under the first table that uses it."""

import re
from dataclasses import replace

from ardiff.reporting.layout.document import Section, Table

# By the pattern that finds the term.
_TERMS = {
    r"AR-Diffusion": "AR-Diffusion, the paper's method, turns noise into text in a number of steps, and "
    "finishes the left of a sentence before the right.",
    r"GENIE": "GENIE is an earlier diffusion model: AR-Diffusion with the same noise at every position.",
    r"CMLM": "CMLM, a conditional masked language model, guesses all tokens at once and then redoes those "
    "that it is least sure of.",
    r"MBR|k =|\nk\n": "k is the number of candidates per source. Minimum Bayes risk (MBR) selection keeps "
    "the one that is most like the rest; a search, such as beam search, keeps its likeliest.",
    r"NFE": "NFE, the number of function evaluations, counts the network's passes per source.",
    r"DDIM|[Ss]kipping": "Skipping is the paper's way to decode in few steps. DDIM (denoising diffusion "
    "implicit models) is an older way, which adds no noise between steps.",
    r"\bcanvas\b": "The canvas is the row of positions that a model denoises. A full canvas always has the "
    "longest target's length, as in the paper; a fitted one follows the source's length.",
    r"\((semi-)?N?AR\)": "AR (autoregressive) systems write one token at a time, NAR (non-autoregressive) "
    "ones write all at once, and semi-NAR ones do so over several rounds.",
}


def explanations(text: str) -> list[str]:
    """Of the terms that `text` uses."""
    return [explanation for term, explanation in _TERMS.items() if re.search(term, text)]


def _text(table: Table) -> str:
    cells = (cell.text for row in (*table.rows, *table.quoted) for cell in row)
    return "\n".join([table.caption, *table.header, *cells, *table.notes])


def with_terms(sections: list[Section]) -> list[Section]:
    """A folded table may never be opened, so a term that it explains is explained again."""
    given: list[str] = []
    explained = []
    for section in sections:
        blocks = list(section.blocks)
        for i, block in enumerate(blocks):
            if isinstance(block, Table):
                needed = explanations("\n".join([*section.paragraphs, _text(block)]))
                blocks[i] = replace(block, terms=[term for term in needed if term not in given])
                given += [] if block.folded else needed
        explained.append(replace(section, blocks=blocks))
    return explained
