"""What git and DVC must not see of an experiment folder."""

from pathlib import Path

from ardiff.core.files import write_text
from ardiff.pipeline.workspace import LINKS

_PAIRS = ("summary.json", "tokens.bin", "spans.npy")
# In these folders DVC sees only what a stage writes, so a user's file there reruns nothing and stays.
_WRITTEN = {
    "/out/data/*": ("summary.json", "train.jsonl", "valid.jsonl", "test.jsonl", "test-*.jsonl"),
    "/out/tokens/*": (*_PAIRS, "tokenizer.json"),
    "/out/distilled/*": _PAIRS,
    "/out/models/*": (
        *("settings.json", "weights.safetensors", "tables.safetensors", "tokenizer.json"),
        *("checkpoint", "parts"),
    ),
    "/out/pools/*": ("index.json", "valid-*.jsonl", "test-*.jsonl"),
    "/out/outputs/*": ("valid-*-k*[0-9].txt", "test-*-k*[0-9].txt"),
    "/reports/*": ("index.html", "README.md", "results.csv", "tables", "figures", "outputs"),
}
_DVC = [
    *("__pycache__", ".*.part", ".export.zip", "/.venv", "/.work", "/mlruns"),
    *("/out/outputs/*.*", "!/out/outputs/seconds.json"),
    *(line for at, names in _WRITTEN.items() for line in (f"{at}/*", *(f"!{at}/{name}" for name in names))),
]
IGNORED = {
    ".gitignore": ["__pycache__/", "/.venv/", "/out/", "/.work/", "/dvc_plots/", "/mlflow.db*", "/mlruns/"],
    ".dvcignore": _DVC,
    ".dvc/.gitignore": ["/config.local", "/tmp", "/cache"],
}


def add_ignore_patterns(folder: Path) -> None:
    """After the user's own lines, and only those that are missing."""
    for name, patterns in IGNORED.items():
        path = folder / name
        lines = path.read_text("utf-8", "surrogateescape").splitlines() if path.is_file() else []
        if missing := [pattern for pattern in patterns if pattern not in lines]:
            path.parent.mkdir(exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.write("\n" * bool(file.tell()) + "".join(f"{pattern}\n" for pattern in missing))


def keep_links_out_of_git(folder: Path) -> None:
    """Git has the folder itself, so that the plan is up to date in a clone."""
    write_text(folder / LINKS / ".gitignore", "# Links to the inputs outside data/.\n*\n!.gitignore\n")
