"""The code, libraries and machines behind each part of a report."""

from collections.abc import Iterator

from ardiff.reporting.analysis.names import dataset_label, listed
from ardiff.reporting.analysis.study import examples_seen, grouped
from ardiff.reporting.layout.document import Cell, Section, Table
from ardiff.results.provenance import Provenance, here
from ardiff.results.scores import Results

Work = tuple[str, str, Provenance]  # what was done, to which model, and with what


def _works(run: Results) -> Iterator[Work]:
    for name, model in run.models.items():
        if model.teacher and model.teacher.outputs:
            yield from (("distilling for", name, each) for each in model.teacher.provenance or [Provenance()])
        if examples_seen(model):
            yield from (("training", name, each) for each in model.provenance or [Provenance()])
    for result in run.results:
        yield from (("decoding", result.model, each) for each in result.provenance or [Provenance()])
    yield "scoring", "", run.provenance
    yield "this report", "", here()


def _described(works: list[Work]) -> str:
    models = {doing: [*dict.fromkeys(work[1] for work in works if work[0] == doing)] for doing, _, _ in works}
    return "; ".join(f"{doing} {listed(names)}".strip() for doing, names in models.items())


def mixed_code(run: Results) -> str | None:
    """Sentences that say so, if the report's parts come from different code."""
    groups = grouped(_works(run), lambda work: work[2].code).values()
    each = [f"From {works[0][2].label}: {_described(works)}." for works in groups]
    return " ".join(["The parts of this report come from different code.", *each]) if each[1:] else None


def provenance_section(run: Results) -> Section:
    rows = []
    for works in grouped(_works(run), lambda work: work[2].model_dump_json()).values():
        made = works[0][2]
        libraries = ", ".join(f"{name} {version}" for name, version in made.libraries.items())
        rows.append([Cell(_described(works)), Cell(made.label), Cell(libraries), Cell(made.hardware)])
    table = Table(
        "provenance",
        "Code, libraries and machines",
        f"{listed([dataset_label(each) for each in run.datasets.values()])}. "
        "With other code, libraries, processors or threads, the same settings may give other scores.",
        ["Work", "Code", "Libraries", "Machine"],
        rows,
        prose={0: 0.25, 1: 0.35, 2: 0.2},
        folded=True,
    )
    summary = mixed_code(run) or f"Every part of this report comes from {here().label}."
    return Section("How it was made", [summary], [table])
