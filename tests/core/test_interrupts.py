"""Ctrl-C while a command's imports run."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# The signal arrives inside the first library that the command imports, which takes it for a failed import.
LIBRARY = """
import signal
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt as error:
    raise ImportError("the library could not start") from error
"""


@pytest.mark.parametrize(
    "module", ["ardiff", *(f"stages.{f.stem}" for f in sorted(ROOT.glob("stages/[!_]*.py")))]
)
def test_an_interrupted_start_says_one_word(tmp_path, module):
    for library in ("typer", "pydantic", "torch", "numpy", "tqdm", "tokenizers"):
        (tmp_path / f"{library}.py").write_text(LIBRARY)
    done = subprocess.run(
        [sys.executable, "-m", module, "name"],
        cwd=tmp_path,
        env={"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (130, "interrupted\n")
