"""Sections as files: the two pages, and each table and figure by itself."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from ardiff.reporting.layout import markup
from ardiff.reporting.layout.document import Figure, Section, runs
from ardiff.reporting.layout.shading import SHADES, shaded
from ardiff.results.scores import Results


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("ardiff.reporting.layout", "templates"),
        autoescape=select_autoescape(["html.jinja"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "md": markup.markdown,
        "one_line": markup.one_line,
        "md_cell": markup.markdown_cell,
        "md_table": markup.markdown_table,
        "shaded": shaded,
        "runs": lambda run_ids: runs(*run_ids),
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    environment.globals["shades"] = SHADES
    environment.tests["figure"] = lambda block: isinstance(block, Figure)
    return environment


def _warnings(run: Results) -> list[str]:
    warnings = []
    for dataset in run.datasets.values():
        if dataset.synthetic:
            warnings.append(
                f"{dataset.title}: the data are synthetic, so these scores say nothing about real text."
            )
        elif not dataset.complete and dataset.corpus != "files":
            warnings.append(
                f"{dataset.title}: only part of the corpus was used, so no published score compares."
            )
    return warnings


def render(run: Results, sections: list[Section], table_files: bool = True) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Figure):
            files[f"figures/{block.name}.png"] = block.png
            files[f"figures/{block.name}.pdf"] = block.pdf
        elif table_files:
            files[f"tables/{block.name}.md"] = markup.markdown_table(block, linked=False)
            files[f"tables/{block.name}.tex"] = markup.latex_table(block)
            files[f"tables/{block.name}.csv"] = markup.csv_table(block)
    for page in ("index.html", "README.md"):
        template = templates().get_template(f"{page}.jinja")
        files[page] = template.render(
            run=run,
            sections=sections,
            warnings=_warnings(run),
            quoted_heading=markup.QUOTED_HEADING,
            table_files=table_files,
        )
    return files
