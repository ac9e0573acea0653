"""The checkpoints in a run's folder. Decoding depends on this, and so it knows nothing of their content."""

from pathlib import Path

_LARGE = 2**25  # bytes


def newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.safetensors"), reverse=True)


def drop_large(folder: Path, but: int = 0) -> None:
    """All but the newest few. A small checkpoint is worth its space as a spare."""
    for path in newest_first(folder)[but:]:
        if path.stat().st_size > _LARGE:
            path.unlink()
