"""One report from several published ones, whose models were trained at other times or on other machines."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ardiff.core.errors import UserError, warn
from ardiff.core.files import write_bytes, write_json, write_text
from ardiff.experiment.model_subsets import add_piece, keep_models, models_needed
from ardiff.experiment.presets import read_with_comments, to_plain, to_text
from ardiff.pipeline.params import Params
from ardiff.pipeline.workspace import PARAMS
from ardiff.publishing.copying import SCORES_COPY, make_readable, new_folder
from ardiff.publishing.run_export import ExportedRun, RunExport
from ardiff.reporting.analysis.outputs import output_paths, read_packed
from ardiff.reporting.report import write_report
from ardiff.results.scores import Results
from ardiff.results.statistics import read_statistics, write_arrays
from ardiff.tracking import export

_CIRCUMSTANCES = {"run_id", "training_seconds", "hardware"}


@dataclass
class Piece:
    name: str  # for messages
    run: Results
    params: Any

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / SCORES_COPY).is_dir():
            raise UserError(
                f"{folder} has no folder {SCORES_COPY}. Name a report that `ardiff publish` made in "
                "ardiff 0.3 or later."
            )
        Params.read(folder / PARAMS)
        run = Results.read(folder / SCORES_COPY)
        # Older formats name only the machine of the whole piece, which joining would lose.
        rows = [row.model_copy(update={"hardware": run.machine(row)}) for row in run.results]
        return cls(str(folder), run.model_copy(update={"results": rows}), read_with_comments(folder / PARAMS))

    def add(self, later: "Piece") -> None:
        self._check_pairing(later)
        replaced = self.run.models.keys() & later.run.models.keys()
        kept = [name for name in self.run.models if name not in replaced]
        if replaced:
            self._check_replacing(later, replaced, kept)
            warn(f"{later.name} replaces {', '.join(sorted(replaced))} of {self.name}.")
            keep_models(self.params, kept)
        add_piece(self.params, later.params)
        old, new = self.run, later.run
        baselines = sorted([*old.baselines, *new.baselines], key=lambda row: row.n)
        hardware = {*new.hardware.split("; "), *(old.hardware.split("; ") if kept else ())}
        self.run = old.model_copy(
            update={
                "hardware": "; ".join(sorted(hardware)),
                "datasets": old.datasets | new.datasets,
                "models": {name: old.models[name] for name in kept} | new.models,
                "results": [*(row for row in old.results if row.model in kept), *new.results],
                "trajectories": [
                    *(path for path in old.trajectories if path.model in kept),
                    *new.trajectories,
                ],
                "baselines": list({(row.dataset, row.name): row for row in baselines}.values()),
            }
        )
        self.name += f", {later.name}"

    def _signatures(self) -> dict[tuple[str, str, str, str], str]:
        scores = ((row, score) for row in self.run.results for score in row.scores if score.statistics)
        return {(row.dataset, row.split, s.protocol, s.metric): s.signature for row, s in scores}

    def _check_pairing(self, later: "Piece") -> None:
        """Rows can be paired only on the same sources, under the same scoring."""
        settings = [Params.parse(to_plain(each.params), each.name).datasets for each in (self, later)]
        both = f"{self.name} and {later.name}"
        for name in self.run.datasets.keys() & later.run.datasets.keys():
            if self.run.datasets[name].data_hash != later.run.datasets[name].data_hash:
                raise UserError(
                    f"{both} have different examples in the data set '{name}'. Use the same data."
                )
            old, new = (dict(datasets[name]) for datasets in settings)
            if changed := [key for key in old if old[key] != new[key]]:
                raise UserError(
                    f"{both} differ in datasets.{name}.{changed[0]}. Give both the same data set, and put "
                    "a model's own settings into its entry."
                )
        ours, theirs = self._signatures(), later._signatures()
        for first, second in sorted({(ours[key], theirs[key]) for key in ours.keys() & theirs.keys()}):
            if first != second:
                warn(f"{both} had different scorers, so their scores may not compare: {first}, and {second}.")

    def _check_replacing(self, later: "Piece", replaced: set[str], kept: list[str]) -> None:
        for name in sorted(replaced):
            old, new = self.run.models[name], later.run.models[name]
            if old.dataset != new.dataset:
                raise UserError(
                    f"{name} is a model of {old.dataset} in {self.name}, and of {new.dataset} in "
                    f"{later.name}. Run one of them under another name."
                )
            # Training is repeatable, so pieces that each trained a teacher usually have the same one.
            if old.losses and old.model_dump(exclude=_CIRCUMSTANCES) == new.model_dump(
                exclude=_CIRCUMSTANCES
            ):
                continue
            if user := next((other for other in kept if name in models_needed(self.params, [other])), None):
                raise UserError(
                    f"{later.name} has another {name} than the one on which {user} in {self.name} depends. "
                    f"Run {user} again too, or give the new {name} another name."
                )


def _unpack_outputs(report: Path, run: Results, folder: Path) -> None:
    for name, path in output_paths(run).items():
        if not (file := folder / f"{name}.txt").resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{report / SCORES_COPY} is damaged: {name} cannot name a result. Restore it.")
        write_bytes(file, read_packed(report / path).encode())


def join(destination: Path, reports: Sequence[Path]) -> Results:
    """Write the folder whole or not at all. The reports stay as they are."""
    pieces = [Piece.read(report) for report in reports]
    with new_folder(destination) as folder, tempfile.TemporaryDirectory() as outputs:
        whole, scores = pieces[0], folder / SCORES_COPY
        statistics: dict[str, Any] = {}
        runs: dict[str, ExportedRun] = {}
        for report, piece in zip(reports, pieces, strict=True):
            statistics |= read_statistics(report / SCORES_COPY, piece.run)
            runs |= {run.id: run for run in RunExport.read(report / export.FILE).runs}
            _unpack_outputs(report, piece.run, Path(outputs))
            if piece is not whole:
                whole.add(piece)
        write_text(folder / PARAMS, to_text(whole.params))
        locks = (lock for each in reports for lock in (*each.glob("dvc.lock"), *sorted(each.glob("locks/*"))))
        for number, lock in enumerate(locks, 1):
            write_bytes(folder / f"locks/{number:02}.lock", lock.read_bytes())
        write_json(scores / "results.json", whole.run.model_dump())
        write_arrays(scores / "statistics.npz", {key: statistics[key] for key in whole.run.statistics()})
        write_report(scores, folder, Path(outputs))
        cited = [runs[id] for id in export.cited_runs(whole.run)]
        make_readable(folder, RunExport(preset=whole.run.preset, runs=cited))
    return whole.run
