"""From a published report to the experiment that gave it. Nothing in the report is run here."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ardiff.core.errors import UserError
from ardiff.core.parts import KINDS, USER_PACKAGE, Choice, names
from ardiff.experiment.presets import inline, read_with_comments, to_plain
from ardiff.pipeline.inputs import named_inputs
from ardiff.pipeline.own_files import files_under
from ardiff.pipeline.params import Params
from ardiff.pipeline.report_job import PUBLISHED_FILES
from ardiff.pipeline.variants import Variants
from ardiff.pipeline.workspace import INPUTS, PARAMS
from ardiff.reading.fetch import local_folder
from ardiff.reporting.analysis.names import listed
from ardiff.reporting.findings.rerun import Published

PUBLISHED = INPUTS / "published"


class Rerun:
    def __init__(self, report: Path) -> None:
        for name in (PARAMS.name, *PUBLISHED_FILES):
            if not (report / name).is_file():
                raise UserError(f"{report} has no {name}. Name a folder that `ardiff publish` made.")
        # A link could bring any of the reader's own files into the experiment, and into its repository.
        code = [report / USER_PACKAGE, *(report / USER_PACKAGE).rglob("*")]
        if link := next(filter(Path.is_symlink, code), None):
            raise UserError(f"{link} is a link, which `ardiff publish` never writes. Remove it.")
        runtime = Params.read(report / PARAMS).runtime
        self.published = Published(report)
        self.params: Any = read_with_comments(report / PARAMS)
        # Its author's cards, nodes and cluster are not the reader's.
        self.params["runtime"] = inline(device="auto", checkpoint_seconds=runtime.checkpoint_seconds)
        self.params.pop("published", None)
        self.params.insert(1, "published", PUBLISHED.as_posix(), "the report sets the scores beside these")
        self.report = report
        # Hidden files could set up git, and bytecode need not be what its source says.
        files = (file.relative_to(report) for file in files_under(report / USER_PACKAGE))
        self.code = [f for f in files if f.suffix != ".pyc" and not any(p[0] == "." for p in f.parts)]

    def files(self) -> dict[Path, Path]:
        """Where each file is to lie in the experiment folder, and where it is now."""
        scores = {PUBLISHED / name: self.report / name for name in PUBLISHED_FILES}
        return scores | {file: self.report / file for file in self.code}

    def threads(self) -> str | None:
        """Those of all the published work, if they were the same. Other threads add up in another order."""
        counts = {re.sub(r".*, (\d+) thread.*", r"\1", each) for each in self.published.tagged("hardware")}
        return count if len(counts) == 1 and (count := counts.pop()).isdecimal() else None

    def warnings(self, folder: Path) -> Iterator[str]:
        params = Variants(Params.parse(to_plain(self.params), self.report / PARAMS)).params
        if self.code:
            yield (
                f"this report brings Python code, which `ardiff repro` and `ardiff check` will run with your "
                f"rights. Read it first: {_shown([folder / file for file in self.code])}."
            )
        for kind, name in dict.fromkeys(_parts(params)):
            if name not in names(kind, self.report):
                file = folder / USER_PACKAGE / kind / f"{name.replace('-', '_')}.py"
                yield (
                    f"the {KINDS[kind][1]} {name!r} is neither in this ardiff nor in the report. "
                    f"Ask the report's author for it, and save it as {_shown([file])}."
                )
        paths = [path for key, path in named_inputs(params) if key != "published"]
        paths += [path for path in map(Path, _networks(params)) if path.is_relative_to(INPUTS)]
        if theirs := [folder / path for path in paths]:
            yield (
                f"the experiment reads files that a report does not hold: {_shown(theirs)}. "
                f"Ask its author for them and put them there, or name their places in {folder / PARAMS}."
            )
        for name, dataset in params.datasets.items():
            part = f"{dataset.corpus.name.partition('-')[0]}-part"
            if dataset.corpus.part and not ((local := local_folder(part)) and local.is_dir()):
                yield (
                    f"the data set {name} asks for a local part of its corpus, which a report does not hold. "
                    f"Without $ARDIFF_DATA_DIR/{part}, the run takes its examples from the whole corpus, and "
                    "its report says whether they are the published ones."
                )


def _shown(paths: list[Path]) -> str:
    return listed(list(dict.fromkeys(map(str, paths))))


def _networks(params: Params) -> Iterator[str]:
    """Each is a name on the Hub, or a folder, which need not exist here."""
    yield from (
        each.checkpoint.name for each in (params.models | params.students).values() if each.checkpoint
    )
    for dataset in params.datasets.values():
        yield from (str(protocol.settings.get("model", "")) for protocol in dataset.scoring.protocols)


def _parts(params: Params) -> Iterator[tuple[str, str]]:
    """The kind and the name of each part that the settings choose."""
    chosen: list[tuple[str, Choice | str | None]] = []
    for model in (params.models | params.students).values():
        chosen += [("families", model.family), ("schedules", model.noise_schedule)]
        chosen += [("timesteps", model.timestep_function)]
    for dataset in params.datasets.values():
        chosen += [("utilities", dataset.mbr.utility), *(("protocols", p) for p in dataset.scoring.protocols)]
    chosen += [("samplers", each) for entry in params.experiments.values() for each in entry.samplers or ()]
    return ((kind, part.name if isinstance(part, Choice) else part) for kind, part in chosen if part)
