"""`ardiff data`: look at files as the pipeline reads them."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Look at data as it is read.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def show(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE [TARGETS]...",
            help="A table, such as JSONL or CSV, or its shards; or parallel text, the sources first.",
        ),
    ],
    source_column: Annotated[
        str | None,
        typer.Option(help="The column that holds the sources; several, with commas between, are joined."),
    ] = None,
    target_column: Annotated[
        str | None, typer.Option(help="The column that holds the references; several with commas between.")
    ] = None,
) -> None:
    """Print one {"source": ..., "references": [...]} line per example."""
    from ardiff.reading.inspection import read_inspected

    for example in read_inspected(files, source_column, target_column):
        print(example.to_json())
