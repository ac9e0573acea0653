"""Tables as Markdown, LaTeX and CSV, with each format's escaping."""

import re
import unicodedata
from functools import partial
from itertools import starmap

import numpy as np
import pandas as pd

from ardiff.reporting.layout.document import Cell, Table

QUOTED_HEADING = "Quoted from the paper, not measured here"

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*-"},  # no options to \\ and no ligatures
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "×": r"\ensuremath{\times}",
    "±": r"\ensuremath{\pm}",
    "−": r"\ensuremath{-}",
    "→": r"\ensuremath{\rightarrow}",
    "↓": r"\ensuremath{\downarrow}",
    "†": r"\dag{}",
    "…": r"\dots{}",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
}
_ANY_ENGINE = re.compile("[ -~À-ÏÑ-Ýß-ïñ-ýÿ]")
# pdfLaTeX stops at most other characters, so it gets their code points; XeLaTeX and LuaLaTeX get them whole.
_UNICODE_MACRO = r"\providecommand{\ardiffchar}[2]{\ifdefined\Umathchar#1\else{[}U+#2{]}\allowbreak\fi}"
_LAST_RESORT_BREAK = r"\penalty200{}"  # it adds no hyphen, which a URL would seem to hold
_WIDEST_LETTERS = 32  # that fit a line
_SHORT_WORD = 12  # letters, which fit even the narrowest column unless they are unusually wide


def one_line(text: str) -> str:
    """Without line breaks, control characters and halves of surrogate pairs."""
    kept = (" " if unicodedata.category(character) in ("Cc", "Cs") else character for character in text)
    return " ".join("".join(kept).split())


def markdown(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", one_line(text))
    text = re.sub(r"^(\d*)([-+.)])(?= |-|$)", r"\1\\\2", text)  # would open a list or a rule
    return re.sub("[&<>]", lambda found: _ENTITIES[found[0]], text)


def latex(text: str, share: float | None = None) -> str:
    """In a paragraph that has this `share` of a line, a word that may not fit can break anywhere."""
    longest = max(_SHORT_WORD, share * _WIDEST_LETTERS) if share else len(text)
    return " ".join(
        (_LAST_RESORT_BREAK if len(word) > longest else "").join(
            _LATEX.get(c) or (c if _ANY_ENGINE.match(c) else rf"\ardiffchar{{{c}}}{{{ord(c):04X}}}")
            for c in word
        )
        for word in unicodedata.normalize("NFC", one_line(text)).split()
    )


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(field: object) -> object:
        return re.sub("^[-=+@]", r"'\g<0>", one_line(field)) if isinstance(field, str) else field

    # Unlike `DataFrame.map`, this leaves whole numbers whole in a column with blanks.
    fields = np.vectorize(inert, otypes=[object])(frame.to_numpy(object))
    header = [inert(title) for title in frame.columns]
    return pd.DataFrame(fields, columns=header).to_csv(index=False, lineterminator="\n")


def markdown_cell(cell: Cell, linked: bool = True) -> str:
    if linked and cell.links:
        anchor = f'<a id="{cell.anchor}"></a>' if cell.anchor else ""
        return anchor + " ".join(f"[{markdown(text)}]({address})" for text, address in cell.links)
    marks = {"best": "**{}**", "second": "<ins>{}</ins>", "gain": "**{}**", "loss": "**{}**"}
    return f"{marks.get(cell.style, '{}').format(markdown(cell.shown))} {cell.bounds}".strip()


def markdown_table(table: Table, linked: bool = True) -> str:
    """Links hold only on the report's own page."""
    show = partial(markdown_cell, linked=linked)
    grid = [
        [markdown(title) for title in table.header],
        ["--:" if numeric else ":--" for numeric in table.numeric],
        *([show(cell) for cell in row] for row in table.rows),
        *([[f"*{QUOTED_HEADING}*", *[""] * (len(table.header) - 1)]] if table.quoted else []),
        *([show(cell) for cell in row] for row in table.quoted),
    ]
    body = "\n".join(f"| {' | '.join(row)} |" for row in grid)
    notes = "\n".join(f"- {markdown(note)}" for note in table.notes)
    return "\n\n".join(filter(None, [markdown(table.caption), body, notes])) + "\n"


def latex_table(table: Table) -> str:
    def show(column: int, cell: Cell) -> str:
        marks = {"best": r"\textbf{%s}", "second": r"\underline{%s}", "run": r"\texttt{%s}"}
        text = cell.shown if cell.value is None else cell.shown.replace("-", "−")
        marked = marks.get(cell.style, "%s") % latex(text, table.prose.get(column))
        if not cell.interval:
            return marked
        bounds = rf"{{\scriptsize${cell.bounds}$}}"
        if table.wide:
            return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{marked}\\[-2pt]{bounds}\end{{tabular}}"
        return f"{marked} {bounds}"

    def lines(rows: list[list[Cell]]) -> list[str]:
        return [" & ".join(starmap(show, enumerate(row))) + r" \\" for row in rows]

    columns = "".join(
        rf">{{\raggedright\arraybackslash}}p{{{table.prose[i]}\linewidth}}"
        if i in table.prose
        else "lr"[right]
        for i, right in enumerate(table.numeric)
    )
    heading = rf"\multicolumn{{{len(table.header)}}}{{l}}{{\emph{{{QUOTED_HEADING}}}}} \\"
    parts = [
        r"% Needs \usepackage{array,booktabs,graphicx}",
        _UNICODE_MACRO,
        r"\begin{table}[htbp]",
        r"\centering\small",
        # A float cannot break across pages, so it shrinks if it is too tall. Its grid shrinks first.
        r"\resizebox*{!}{\ifdim\totalheight>0.98\textheight0.98\textheight\else\totalheight\fi}{%",
        r"\begin{minipage}{\linewidth}\centering",
        rf"\caption{{{latex(f'{table.title}. {table.caption}', 1)}}}",
        rf"\label{{tab:{table.name}}}\smallskip",
        r"\resizebox*{!}{\ifdim\totalheight>0.75\textheight0.75\textheight\else\totalheight\fi}{%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        " & ".join(map(latex, table.header)) + r" \\",
        r"\midrule",
        *lines(table.rows),
        *([r"\midrule", heading, *lines(table.quoted)] if table.quoted else []),
        r"\bottomrule",
        r"\end{tabular}}}",
        r"\par\smallskip\raggedright\footnotesize",
        *(latex(note, 1) + r"\par" for note in table.notes),
        r"\end{minipage}}",
        r"\end{table}",
    ]
    return "\n".join(parts) + "\n"


def csv_table(table: Table) -> str:
    """Unrounded numbers and whole run ids; an interval takes two more columns."""
    columns = []
    for title, cells in zip(table.header, zip(*table.rows, *table.quoted, strict=True), strict=True):
        values = {title: [cell.text if cell.value is None else cell.value for cell in cells]}
        columns.append(pd.DataFrame(values, dtype=object))
        if any(cell.interval for cell in cells):
            bounds = [cell.interval or (None, None) for cell in cells]
            columns.append(pd.DataFrame(bounds, columns=[f"{title} ci_low", f"{title} ci_high"]))
    origin = ["measured"] * len(table.rows) + ["paper"] * len(table.quoted)
    return csv_text(pd.concat(columns, axis=1).assign(origin=origin))
