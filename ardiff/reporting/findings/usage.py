"""The command that writes as a scored row did."""

import shlex

from ardiff.core.parts import names
from ardiff.reporting.analysis.study import Study
from ardiff.reporting.layout.document import Command
from ardiff.results.scores import Result


def generate_command(study: Study, result: Result) -> Command:
    """It leaves to the model's folder only what every row of that model shares, such as MBR's utility."""
    changes = dict(change.split("=", 1) for change in result.variant.split(",")) if result.variant else {}
    reranker = changes.pop("reranker", None)
    words = ["ardiff", "generate", f"out/models/{result.model}", "--sampler", result.sampler]
    words += ["--steps", str(result.steps)] if result.steps else []
    words += ["--k", str(result.k)]
    for key, value in changes.items():
        words += ["--set", f"{key}={'null' if value == 'none' else value}"]  # a variant has Python's word
    words += ["--reranker", f"out/models/{reranker}"] if reranker else []
    families = {study.run.models[name].family for name in (result.model, reranker) if name}
    words += [] if families <= set(names("families", None)) else ["--trust-code"]
    purpose = (
        f"To use the best row ({study.label(result)}), run this in the experiment folder. "
        "It reads one source a line from standard input, or the file that --input names."
    )
    return Command(purpose, shlex.join(words))
