"""`ardiff export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def export(
    model_dir: Annotated[Path, Argument(help="A model folder, such as out/models/ardiff-plus.")],
    int8: Annotated[bool, Option("--int8", help="Add lossy graphs for `generate --precision int8`.")] = False,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Run the Python code that a model of a user's own family brings.")
    ] = False,
) -> None:
    """Add ONNX graphs to a model folder. On a CPU, `ardiff generate` and `ardiff.load` then answer sooner."""
    from ardiff.decoding.export import to_onnx
    from ardiff.decoding.export.runtime import FILE

    to_onnx.export(model_dir, ["fp32", *["int8"] * int8], trust_code)
    print(f"wrote {model_dir / FILE}: {(model_dir / FILE).stat().st_size / 1e6:,.1f} MB")
