"""The commands that make, load and check published reports."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ardiff.cli.folder import hand_over_to_the_folders_copy
from ardiff.core.errors import UserError, warn

Reports = Annotated[
    list[Path], Argument(metavar="DIR...", help="Published reports, such as reports/multi30k-quick.")
]


def publish(
    directory: Annotated[Path, Argument(metavar="DIR", help="The folder to make.")],
    with_texts: Annotated[
        bool, Option("--with-texts", help="Also publish samples of your own data, and the outputs for it.")
    ] = False,
    without_parts: Annotated[
        bool, Option("--without-parts", help="Keep your code in parts/ private. Nobody can then rerun it.")
    ] = False,
) -> None:
    """Write this experiment's report to DIR, with its params.yaml, dvc.lock, parts and MLflow runs."""
    # So that the user's edits of the report count. An older copy would publish their texts.
    if Path("ardiff/publishing/privacy.py").is_file():
        hand_over_to_the_folders_copy()
    from ardiff.publishing import copying
    from ardiff.reporting.tables.provenance_table import mixed_code
    from ardiff.results.provenance import here
    from ardiff.tracking.export import cited_runs
    from ardiff.tracking.tracker import explained_failures

    parts = [] if without_parts else copying.used_parts()
    with explained_failures():
        results = copying.publish(directory, with_texts, parts)
    print(f"wrote {directory}, with {len(cited_runs(results)):,} runs")
    if parts:
        print(f"It holds your code: {', '.join(map(str, parts))}. --without-parts would leave that out.")
    if mixed := mixed_code(results):
        warn(f"{mixed} For a report from one commit, run it anew with `ardiff init --from`.")
    elif here().edited or not here().commit:
        warn(f"the report comes from {here().label}, so its readers cannot get the code that made it.")
    if any(row.withheld for row in results.results):
        print("It holds none of your own texts, and no outputs for them. --with-texts would add them.")


def load_runs(directories: Reports) -> None:
    """Add published runs to the store that `mlflow ui` opens here. Loading twice adds nothing."""
    from ardiff.publishing import run_export
    from ardiff.results.runs import FILE, RunExport
    from ardiff.tracking.tracker import Tracker, explained_failures

    for directory in directories:
        if not (directory / FILE).is_file():
            raise UserError(f"{directory} has no {FILE}. Name a folder that `ardiff publish` made.")
    for export in [RunExport.read(directory / FILE) for directory in directories]:
        experiment = f"{export.preset}-published"
        with explained_failures():
            added = run_export.load_runs(Tracker(Path(), experiment, made_here=False), export)
        print(f"{experiment}: added {added:,} of {len(export.runs):,} runs")
    print("To compare them: MLFLOW_DISABLE_TELEMETRY=true mlflow ui")


def rescore(directories: Reports) -> None:
    """Score the outputs of published reports again, without training, and fail if a value differs.

    The data are prepared in a temporary folder, as each report's params.yaml describes them.
    """
    from ardiff.publishing import rescoring

    for directory in directories:
        rescoring.published_outputs(directory)  # refuse a wrong folder before the slow part
    failed = []
    for directory in directories:
        found = list(rescoring.rescore(directory))
        checked = [row for row in found if row.again.value is not None]
        for metric, why in {row.again.metric: row.again.not_measured for row in found}.items():
            if why:
                warn(f"{directory}: {metric} was not checked. {why}")
        differing = [row for row in checked if row.differs]
        for row in differing:
            again = row.again
            print(
                f"{row.name}, {again.protocol} {again.metric}: published {row.published}, now {again.value}"
            )
            if again.signature != row.signature:
                print(f"  The scorer differs: it was {row.signature}, and is {again.signature}")
        print(f"{directory}: {len(checked) - len(differing):,} of {len(found):,} published scores confirmed")
        if differing or not checked:
            failed.append(str(directory))
    if failed:
        raise UserError(
            f"the outputs in {', '.join(failed)} do not give the published scores. "
            "Check that your data and scorers are those of the report."
        )


def overview(
    directory: Annotated[
        Path, Argument(metavar="DIR", help="The folder of published reports, such as reports.")
    ],
) -> None:
    """Write DIR/README.md: each of the paper's tables and figures, with our counterpart of it."""
    from ardiff.publishing.overview import write_overview

    print(f"wrote {write_overview(directory)}")
