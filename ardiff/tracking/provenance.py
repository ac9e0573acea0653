"""Tags that say what made a run."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ardiff.core.commit import COPIED, git
from ardiff.results.provenance import Provenance, here

_LONGEST_TAG = 5000


def provenance_tags(works: Sequence[Provenance], prefix: str = "") -> dict[str, str]:
    """Work that was resumed with other code, or on another machine, gets each of its values."""
    each = [
        {
            "ardiff_version": work.version,
            "ardiff_commit": work.commit,
            "ardiff_edited": work.version and str(work.edited).lower(),
            **{f"{name}_version": version for name, version in work.libraries.items()},
            **({"hardware": work.hardware} if work.hardware else {}),
        }
        for work in works or [Provenance()]
    ]
    return {
        prefix + key: "; ".join(dict.fromkeys(tags.get(key) or "unknown" for tags in each))
        for key in dict.fromkeys(key for tags in each for key in tags)
    }


def provenance() -> dict[str, str]:
    """Those of this process, and of the experiment's own repository."""
    tags = provenance_tags([here().model_copy(update={"libraries": {}})])  # it may log another host's work
    if experiment := os.environ.get("DVC_EXP_NAME"):
        tags["dvc_experiment"] = experiment
    with suppress(OSError, subprocess.CalledProcessError):
        commit = git(Path(), "rev-parse", "HEAD").strip()
        changed = git(Path(), "status", "--short", "--", *COPIED, "parts", "params.yaml")
        # The UI shows a commit only beside a source.
        tags |= {"mlflow.source.type": "LOCAL", "mlflow.source.name": "dvc.yaml"}
        tags |= {"mlflow.source.git.commit": commit, "mlflow.source.git.dirty": str(bool(changed)).lower()}
        if changed:
            tags["uncommitted"] = ", ".join(line[3:] for line in changed.splitlines())[:_LONGEST_TAG]
    return tags
