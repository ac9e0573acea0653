"""What each ingredient of a recipe adds: models that each change one thing, against the first."""

from collections.abc import Iterator

from ardiff.reporting.analysis.names import decoding_label, settings_label
from ardiff.reporting.analysis.paper import training_scale
from ardiff.reporting.analysis.study import Study, differences, grouped, shared_sources
from ardiff.reporting.layout.document import Cell, Table, number, runs
from ardiff.reporting.tables.columns import head_start_notes
from ardiff.results.scores import Result


def _column(result: Result) -> str:
    return decoding_label(result.model_copy(update={"variant": None}))


def _change(study: Study, first: Result, result: Result) -> str:
    changed = differences(study.model(first), study.model(result))
    if "family" in changed:  # which says more than the list of all that it implies
        implied = study.model(first).options.keys() ^ study.model(result).options.keys()
        changed = {key: changed[key] for key in changed if key not in implied}
    if changed.get("recipe") == "custom":  # which only says that there are other changes
        del changed["recipe"]
    if "timestep_function" in changed:
        changed.pop("anchor", None)
    if "teacher" in changed:
        changed = {key: changed[key] for key in changed if not key.startswith("teacher's")}
    return ", ".join(filter(None, [settings_label(changed), result.variant])) or "none"


def ingredient_tables(study: Study) -> Iterator[Table]:
    places = list(study.run.models)
    results = sorted(study.scored("ingredients"), key=lambda r: (places.index(r.model), r.variant or ""))
    if not results:
        return
    first, n = results[0], shared_sources(results)
    columns = list(dict.fromkeys(map(_column, results)))
    lines = [
        {_column(r): r for r in line} for line in grouped(results, lambda r: (r.model, r.variant)).values()
    ]
    rows = []
    for line in lines:
        result = next(iter(line.values()))
        seconds = study.model(result).training_seconds
        row = [Cell(study.model_label(result)), Cell(_change(study, first, result))]
        for column in columns:
            own, base = line.get(column), lines[0].get(column)
            row += [number(study.quality(own, n).value if own else None, ".2f"), Cell()]
            if own and base and own is not base:
                gain = study.quality(own, n) - study.quality(base, n)
                row[-1] = Cell(f"{gain.value:+z.2f}", gain.value, gain.interval)
        rows.append([*row, number(seconds and seconds / 60, ".1f"), runs(*(r.run_id for r in line.values()))])
    yield Table(
        f"{study.name}-ingredients",
        "What each ingredient adds",
        f"{study.title}; {study.quality_label} on {n:,} sources. Each difference is from the first row, "
        "with a paired 95% interval, so a negative one is what the missing ingredient adds.",
        [
            "Model",
            "Change",
            *(title for column in columns for title in (column, "Difference")),
            "Minutes",
            "Runs",
        ],
        rows,
        [
            f"The first row trained for {training_scale(study.model(first))}; Minutes are of training. "
            "Each row is one seed, and an ingredient may be worth more or less at another budget.",
            *head_start_notes(study, results),
        ],
        prose={0: 0.2, 1: 0.22},
    )
