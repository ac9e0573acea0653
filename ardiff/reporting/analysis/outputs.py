"""The outputs behind the main rows, gzipped, so that anyone can score them again."""

import gzip
import io
import zlib
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.reporting.analysis.names import file_names
from ardiff.results.scores import Results


def output_paths(run: Results) -> dict[str, str]:
    """Where each main row's outputs lie within the report, by the row's name."""
    main = [result for result in run.results if "main" in result.kinds]
    stems = file_names((result.name for result in main), longest=120)
    return {result.name: f"outputs/{stems[result.name]}.txt.gz" for result in main if not result.withheld}


def read_packed(path: Path) -> str:
    """The text of one such file."""
    try:
        return gzip.decompress(path.read_bytes()).decode()
    except (OSError, EOFError, UnicodeDecodeError, zlib.error) as error:
        raise UserError(f"{path} is missing or damaged ({error}). Restore it.") from None


def packed_outputs(run: Results, folder: Path) -> dict[str, bytes]:
    """The content of each file of `output_paths`."""
    sources = {result.name: result.n for result in run.results}
    files = {}
    for name, path in output_paths(run).items():
        origin = folder / f"{name}.txt"
        text = origin.read_bytes() if origin.is_file() else b""
        if text.count(b"\n") != sources[name]:
            raise UserError(
                f"{origin} is missing, or does not have the {sources[name]:,} lines that were scored. "
                "Run `dvc repro` to make it again."
            )
        packed = io.BytesIO()
        with gzip.GzipFile(fileobj=packed, mode="wb", mtime=0) as file:  # no date, name or system
            file.write(text)
        files[path] = packed.getvalue()
    return files
