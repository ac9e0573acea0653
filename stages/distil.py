"""A student's training pairs: each training source, with its teacher's output as the target."""

import sys
from collections.abc import Iterator

from ardiff.core.errors import exit_on_user_error, warn
from ardiff.core.files import hash_model, hash_values, read_json, write_json
from ardiff.core.parts import HERE, users_errors
from ardiff.decoding.candidates import CandidateMaker
from ardiff.decoding.job import subset
from ardiff.decoding.journal import Journal, fill
from ardiff.models.request import Request
from ardiff.models.storage import load_model
from ardiff.nn.devices import pick_device, tune_process
from ardiff.nn.graphs import cuda_graphs
from ardiff.pipeline import workspace
from ardiff.pipeline.code_lists import current_code
from ardiff.pipeline.launch import end_with_launcher, is_worker, launch, place
from ardiff.pipeline.own_tokens import source_form_of, tokenizer_of, with_characters
from ardiff.pipeline.stage_list import is_gone
from ardiff.pipeline.workspace import DATA, DISTILLED, MODELS, read_context, read_plan
from ardiff.reading.examples import Example, read_split
from ardiff.tokens.arrays import FORMAT, write_pairs
from ardiff.tokens.encoding import encoded
from ardiff.tokens.settings import TokenizerSettings
from ardiff.training.distillation import DistilJob


def teach(name: str, job: DistilJob, request: Request, code: str, sources: list[str]) -> Journal:
    """The students of one teacher share a journal, so it decodes each source once."""
    runtime = read_context().runtime
    key = hash_values(hash_model(MODELS / job.teacher), code, request.model_dump(), job.k)
    journal = Journal(workspace.work_folder("distil") / f"{job.teacher}-{key}.db")
    if is_worker():
        end_with_launcher()
    elif runtime.processes > 1 and not journal.has(sources, job.k):
        launch("stages.distil", name, runtime.model_copy(update={"nodes": 1}))
    if not journal.has(sources, job.k):
        tune_process()
        with users_errors(HERE), cuda_graphs(runtime.cuda_graphs):
            maker = CandidateMaker(
                *load_model(MODELS / job.teacher, pick_device(runtime.device), HERE), request
            )
            fill(journal, maker, sources, job.k, f"distil {job.teacher}", *place())
    return journal


def distil(name: str) -> None:
    code, job = current_code(f"distil/{name}"), read_plan(DistilJob, f"distil/{name}")
    chosen = set(subset(read_json(DATA / job.dataset / "summary.json")["sizes"]["train"], job.sources))

    def examples() -> Iterator[Example]:
        return (example for i, example in enumerate(read_split(DATA / job.dataset, "train")) if i in chosen)

    sources = [example.source for example in examples()]
    journal = teach(name, job, job.request, code, sources) if job.request else None
    if is_worker():
        return
    if journal and (blank := sum(not output for (output,) in journal.pools(sources, 1))):
        warn(f"{job.teacher} wrote nothing for {blank:,} sources, which keep their references.")
    outputs = journal.pools(sources, 1) if journal else ([""] for _ in sources)
    lessons = (
        Example(example.source, output) if output[0] else example
        for example, output in zip(examples(), outputs, strict=True)
    )
    tokenizer = with_characters(tokenizer_of(job.dataset, job.start), job.dataset)
    limits = job.start or read_plan(TokenizerSettings, f"tokenize/{job.dataset}")
    pairs = encoded(
        lessons, tokenizer, limits.source_length, limits.target_length, source_form_of(job.dataset)
    )
    count = write_pairs(DISTILLED / name, pairs, tokenizer.vocab_size)
    seconds = journal.seconds(list(set(sources)), job.k) if journal else 0.0
    summary = {"format": FORMAT, "pairs": count, "vocab_size": tokenizer.vocab_size, "seconds": seconds}
    made = [each.model_dump() for each in journal.provenance()] if journal else []
    write_json(DISTILLED / name / "summary.json", summary | {"provenance": made})


if __name__ == "__main__":
    with exit_on_user_error():
        if not is_gone("distil", sys.argv[1]):
            distil(sys.argv[1])
