"""One report from several published ones, whose models were trained at other times or on other machines."""

import gzip
import shutil
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ardiff.core.errors import UserError, warn
from ardiff.core.files import write_bytes, write_json, write_text
from ardiff.experiment import run_export
from ardiff.experiment.params import Params
from ardiff.experiment.pieces import add_piece, keep_models, models_needed
from ardiff.experiment.presets import read_with_comments, to_text
from ardiff.experiment.publishing import SCORES_COPY, make_readable, new_folder
from ardiff.experiment.run_export import ExportedRun, RunExport
from ardiff.experiment.scoring import write_arrays
from ardiff.experiment.workspace import PARAMS
from ardiff.metrics.results import Results
from ardiff.reporting.outputs import output_paths
from ardiff.reporting.report import read_statistics, write_report


@dataclass
class Piece:
    folder: Path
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
        return cls(folder, Results.read(folder / SCORES_COPY), read_with_comments(folder / PARAMS))

    def give_way_to(self, later: "Piece") -> None:
        """Drop the models that the later piece has too."""
        if not (replaced := self.run.models.keys() & later.run.models.keys()):
            return
        kept = [name for name in self.run.models if name not in replaced]
        for name in kept:
            if lost := models_needed(self.params, [name]) & replaced:
                raise UserError(
                    f"{later.folder} would replace {min(lost)}, on which the results of {name} in "
                    f"{self.folder} depend. Run {name} again too, or give the new {min(lost)} another name."
                )
        warn(f"{later.folder} replaces {', '.join(sorted(replaced))} of {self.folder}.")
        keep_models(self.params, kept)
        self.run = self.run.model_copy(
            update={
                "models": {name: self.run.models[name] for name in kept},
                "results": [row for row in self.run.results if row.model in kept],
                "trajectories": [path for path in self.run.trajectories if path.model in kept],
            }
        )

    def unpack_outputs(self, folder: Path, paths: dict[str, str]) -> None:
        for name, path in paths.items():
            try:
                text = gzip.decompress((self.folder / path).read_bytes())
            except (OSError, EOFError, zlib.error) as error:
                raise UserError(
                    f"{self.folder / path} is missing or damaged ({error}). Restore it."
                ) from None
            write_bytes(folder / f"{name}.txt", text)


def _refuse_other_data(first: Piece, second: Piece) -> None:
    """Rows can be paired only on the same sources, under the same scoring."""
    settings = [Params.read(piece.folder / PARAMS).datasets for piece in (first, second)]
    for name in first.run.datasets.keys() & second.run.datasets.keys():
        where = f"{first.folder} and {second.folder}"
        if first.run.datasets[name].data_hash != second.run.datasets[name].data_hash:
            raise UserError(f"{where} have different examples in the data set '{name}'. Use the same data.")
        old, new = (dict(datasets[name]) for datasets in settings)
        if changed := [key for key in old if old[key] != new[key]]:
            raise UserError(
                f"{where} differ in datasets.{name}.{changed[0]}. Give both the same data set, and put "
                "a model's own settings into its entry."
            )


def _joined_results(pieces: Sequence[Piece]) -> Results:
    runs = [piece.run for piece in pieces if piece.run.models]
    baselines = sorted((row for run in runs for row in run.baselines), key=lambda row: row.n)
    return runs[0].model_copy(
        update={
            "preset": pieces[0].run.preset,
            "hardware": "; ".join(sorted({name for run in runs for name in run.hardware.split("; ")})),
            "datasets": {name: dataset for run in runs for name, dataset in run.datasets.items()},
            "models": {name: model for run in runs for name, model in run.models.items()},
            "results": [row for run in runs for row in run.results],
            "trajectories": [path for run in runs for path in run.trajectories],
            "baselines": list({(row.dataset, row.name): row for row in baselines}.values()),
        }
    )


def join(destination: Path, reports: Sequence[Path]) -> Results:
    """Write the folder whole or not at all. The reports stay as they are."""
    pieces = [Piece.read(report) for report in reports]
    with new_folder(destination) as folder, tempfile.TemporaryDirectory() as scratch:
        statistics: dict[str, Any] = {}
        runs: dict[str, ExportedRun] = {}
        outputs = Path(scratch)
        for number, piece in enumerate(pieces):
            statistics |= read_statistics(piece.folder / SCORES_COPY, piece.run)
            runs |= {run.id: run for run in RunExport.read(piece.folder / run_export.FILE).runs}
            piece.unpack_outputs(outputs, output_paths(piece.run))
            for earlier in pieces[:number]:
                _refuse_other_data(earlier, piece)
                earlier.give_way_to(piece)
        joined, params = _joined_results(pieces), pieces[0].params
        for piece in pieces[1:]:
            add_piece(params, piece.params)
        write_text(folder / PARAMS, to_text(params))
        locks = (lock for piece in pieces if piece.run.models for lock in _locks(piece.folder))
        (folder / "locks").mkdir()
        for number, lock in enumerate(locks, 1):
            shutil.copyfile(lock, folder / f"locks/{number:02}.lock")
        write_json(folder / SCORES_COPY / "results.json", joined.model_dump())
        write_arrays(
            folder / SCORES_COPY / "statistics.npz", {key: statistics[key] for key in joined.statistics()}
        )
        write_report(folder / SCORES_COPY, folder, outputs)
        export = RunExport(preset=joined.preset, runs=[runs[id] for id in run_export.cited_runs(joined)])
        make_readable(folder, export)
    return joined


def _locks(report: Path) -> list[Path]:
    return [*report.glob("dvc.lock"), *sorted(report.glob("locks/*.lock"))]
