"""From a folder of scores to the report's files: the findings first, and then the detail."""

from pathlib import Path

from ardiff.core.files import write_bytes
from ardiff.reporting.analysis.cautions import cautions
from ardiff.reporting.analysis.names import dataset_label, file_names, with_distinct_titles
from ardiff.reporting.analysis.outputs import packed_outputs
from ardiff.reporting.analysis.study import Study, grouped, is_trial
from ardiff.reporting.figures import curves, trade_offs
from ardiff.reporting.figures.diagrams import schedule_figures, timestep_figures
from ardiff.reporting.figures.trajectories import trajectory_figures
from ardiff.reporting.findings.comparisons import comparison_tables, comparisons, paragraph
from ardiff.reporting.findings.ingredients import ingredient_tables
from ardiff.reporting.findings.paper_claims import Tested, claim_table, judge_claims, untested_table
from ardiff.reporting.findings.rerun import rerun_section
from ardiff.reporting.findings.rivals import rival_table
from ardiff.reporting.findings.scale import scale_figures, scale_table
from ardiff.reporting.findings.summary import best_result, finding_sentences, headline_table
from ardiff.reporting.findings.usage import generate_command
from ardiff.reporting.layout.document import Figure, Section, Table
from ardiff.reporting.layout.pages import render
from ardiff.reporting.layout.terms import with_terms
from ardiff.reporting.tables import detail_tables, score_tables
from ardiff.reporting.tables.grid_tables import grid_tables
from ardiff.reporting.tables.provenance_table import provenance_section
from ardiff.reporting.tables.results_csv import results_csv
from ardiff.reporting.tables.settings_tables import settings_tables
from ardiff.results.scores import Results
from ardiff.results.statistics import read_statistics


def write_report(
    scores_folder: Path,
    report_folder: Path,
    outputs_folder: Path,
    published: str | None = None,
    table_files: bool = True,
) -> None:
    """Write the pages, results.csv, tables/, figures/ and outputs/. The same scores give the same bytes."""
    run = with_distinct_titles(Results.read(scores_folder))
    statistics = read_statistics(scores_folder, run)
    outputs = packed_outputs(run, outputs_folder)
    studies: list[Study] = []
    openings, beside, details = [], [], []
    names, compared = file_names(run.datasets), {r.dataset for r in run.results if "compare" in r.kinds}
    for key in sorted(names, key=lambda key: key not in compared):
        name = names[key]
        splits = grouped((result for result in run.results if result.dataset == key), lambda r: r.split)
        own = [Study(f"{name}-{split}", run, splits[split], statistics) for split in sorted(splits)]
        lead = max((study for study in own if study.scored()), key=_weight, default=None)
        if lead:
            tested = judge_claims(lead)
            openings.append(_opening(lead, own, tested))
            beside.append(_beside_the_paper(lead, tested))
        details += [*(_study_section(study, study is lead) for study in own), _model_section(name, run, key)]
        studies += own
    # Everything is rendered before anything is written, so a failure leaves an earlier report whole.
    sections = [section for section in (*openings, *beside, *details) if section.blocks]
    if published:
        sections.insert(0, rerun_section(run, studies, Path(published)))
    files = render(run, with_terms([*sections, provenance_section(run)]), table_files)
    files["results.csv"] = results_csv(studies)
    for path, content in (files | outputs).items():
        write_bytes(
            report_folder / path, content.encode(errors="replace") if isinstance(content, str) else content
        )


def _weight(study: Study) -> tuple[bool, ...]:
    """Greatest for the split that a data set's findings should come from."""
    return bool(study.scored("main")), not all(map(is_trial, study.results)), study.split == "test"


def _section(title: str, paragraphs: list[str], blocks: list[Table | Figure]) -> Section:
    return Section(title, paragraphs, [block for block in blocks if isinstance(block, Figure) or block.rows])


def _opening(study: Study, splits: list[Study], tested: Tested) -> Section:
    """It leads with the comparisons, whichever split they are on."""
    paragraphs, blocks = [], list[Table | Figure]()
    for split in splits:
        found = comparisons(split)
        paragraphs += [paragraph(split, verdicts) for verdicts in found.values()]
        blocks += comparison_tables(split, found)
    paragraphs += finding_sentences(study, tested)
    blocks += [headline_table(study), *curves.time_figures(study)]
    return Section(
        f"Findings: {study.title}", paragraphs, blocks, generate_command(study, best_result(study))
    )


def _beside_the_paper(study: Study, tested: Tested) -> Section:
    blocks: list[Table | Figure] = [
        scale_table(study),
        *scale_figures(study),
        claim_table(study, tested),
        untested_table(study, tested),
    ]
    return _section(f"Beside the paper: {dataset_label(study.dataset)}", [], blocks)


def _study_section(study: Study, opens_the_report: bool) -> Section:
    blocks: list[Table | Figure] = [*score_tables.main_tables(study), *detail_tables.seed_tables(study)]
    if study.scored("main"):
        blocks.append(rival_table(study, best_result(study)))
    if not opens_the_report:
        blocks += [claim_table(study, judge_claims(study)), *curves.time_figures(study)]
    blocks += [
        *trade_offs.passes_figures(study),
        *ingredient_tables(study),
        *score_tables.tuning_tables(study),
        *score_tables.steps_tables(study),
        *curves.sampler_figures(study),
        *curves.candidate_figures(study),
        *score_tables.diversity_tables(study),
        *trade_offs.diversity_figures(study),
        *score_tables.anchor_tables(study),
        detail_tables.output_table(study),
        *detail_tables.sample_tables(study),
        detail_tables.signature_table(study),
        detail_tables.run_table(study),
    ]
    selection = f"MBR compares candidates by the {study.dataset.mbr_utility} utility."
    warnings = cautions(study, study.scored("main")) if study.test_set and not opens_the_report else []
    return _section(f"All scores: {study.title}", [*warnings, selection], blocks)


def _model_section(name: str, run: Results, key: str) -> Section:
    dataset = run.datasets[key]
    sizes = ", ".join(f"{size:,} {split}" for split, size in dataset.sizes.items())
    blocks: list[Table | Figure] = [
        *grid_tables(name, run, key),
        *settings_tables(name, run, key),
        *curves.training_figures(name, run, key),
        *timestep_figures(name, run, key),
        *schedule_figures(name, run, key),
        *trajectory_figures(name, run, key),
        detail_tables.training_run_table(name, run, key),
    ]
    summary = f"Examples: {sizes}. Data hash: {dataset.data_hash}."
    return _section(f"Models: {dataset_label(dataset)}", [summary], blocks)
