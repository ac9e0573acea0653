"""What the report stage needs besides the scores."""

from pathlib import Path

from ardiff.core.settings import Settings

PUBLISHED_FILES = ("results.csv", "runs.json")  # those of a published report that a rerun is held against


def published_files(folder: str | None) -> list[Path]:
    return [Path(folder, name) for name in PUBLISHED_FILES] if folder else []


class ReportJob(Settings):
    published: str | None
    digest: str  # of its files
