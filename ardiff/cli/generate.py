"""`ardiff generate` and `ardiff import`."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from ardiff.cli.part_options import part_settings
from ardiff.core.errors import UserError


def generate(
    context: Context,
    model_dir: Annotated[
        Path, Argument(help="A model folder, such as out/models/ardiff, or the ready model commongen.")
    ],
    input: Annotated[
        Path | None,
        Option(
            help="One source a line, or a table in any format that training reads. Standard input by default."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(help="A file to write. A table, such as .csv or .xlsx, gets the rows and an output column."),
    ] = None,
    source_column: Annotated[
        str | None,
        Option(help="The column that holds the sources; several, with commas between, are joined."),
    ] = None,
    target_column: Annotated[
        str | None, Option(help="The column of references, if there is one. It is no part of the source.")
    ] = None,
    steps: Annotated[int | None, Option(help="Denoising steps. A Transformer has none.")] = None,
    k: Annotated[
        int | None, Option(help="Candidates per source, of which MBR picks one; or the beam.")
    ] = None,
    seed: Annotated[int | None, Option(help="The same seed and source give the same text.")] = None,
    sampler: Annotated[
        str | None,
        Option(
            help="Diffusion: skip or ddim. Transformer: beam, greedy, "
            "diverse-beam, typical, top-k or nucleus. A wrong name lists those that suit the model."
        ),
    ] = None,
    utility: Annotated[str | None, Option(help="MBR's utility: bleu, chrf, rouge or release-bleu.")] = None,
    reranker: Annotated[
        Path | None, Option(metavar="MODEL_DIR", help="A Transformer that picks the winner, in place of MBR.")
    ] = None,
    prefix: Annotated[str | None, Option(help="Text with which every output begins.")] = None,
    template: Annotated[
        str | None, Option(help="Text that every output follows, with ___ for each gap.")
    ] = None,
    templates: Annotated[
        Path | None, Option(metavar="FILE", help="A template for each source, one a line.")
    ] = None,
    noise_temperature: Annotated[
        float | None, Option(help="ardiff, genie, ardiff-plus: more makes candidates differ more.")
    ] = None,
    blank_penalty: Annotated[float | None, Option(help="ardiff-plus: more makes the text longer.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A key of `decoding` in params.yaml, such as top_k=10."),
    ] = None,
    pool: Annotated[
        bool, Option("--pool", help="Print all k candidates, as `ardiff mbr` reads them.")
    ] = False,
    watch: Annotated[
        bool, Option("--watch", help="Show each text emerging, step by step, on standard error.")
    ] = False,
    device: Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    precision: Annotated[str | None, Option(help="auto, fp32, bf16, fp16 or int8. Lower is lossy.")] = None,
    compile: Annotated[
        bool | None, Option("--compile/--no-compile", help="Run the layers under torch.compile.")
    ] = None,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Run the Python code that a model of a user's own family brings.")
    ] = False,
) -> None:
    """Print one line of text for each line or row of input, as soon as it is ready.

    The model decodes as it was scored, except for the options that you give.
    """
    if context.args:
        raise UserError(
            f"unexpected '{context.args[0]}'. Pipe the sources in, or name their file with --input."
        )
    if sum(each is not None for each in (prefix, template, templates)) > 1:
        raise UserError("give only one of --prefix, --template and --templates.")
    if pool and reranker:
        raise UserError("--pool prints every candidate, so --reranker has nothing to pick. Drop one of them.")
    if pool and watch:
        raise UserError("--pool picks no winner, so --watch has none to follow. Drop one of them.")

    from tqdm import tqdm

    from ardiff.cli.arrivals import arrivals, is_stream
    from ardiff.cli.output_file import OutputFile
    from ardiff.core.parts import HERE, users_errors
    from ardiff.decoding.generator import Generator
    from ardiff.nn.devices import tune_process
    from ardiff.reading.inputs import is_plain_text, read_inputs
    from ardiff.results.pool_writing import FORMAT

    file = OutputFile(output, input, templates, pool) if output else None
    line_by_line = is_stream(input) and is_plain_text(input, source_column, target_column)
    tune_process()
    given = {
        "seed": seed,
        "precision": precision,
        "compile": compile,
        "noise_temperature": noise_temperature,
        "blank_penalty": blank_penalty,
    }
    flags = {key: value for key, value in given.items() if value is not None}
    with users_errors(model_dir), users_errors(HERE):
        generator = Generator.open(model_dir, device, trust_code)
        request = generator.request(sampler, steps, flags | part_settings(settings))
        judge = Generator.open(reranker, device, trust_code).reranker() if reranker else utility

        def answers(sources: list[str], own_templates: list[str] | None = None) -> Iterator[str]:
            fixed = generator.templates(len(sources), prefix, own_templates or template)
            if watch:
                from ardiff.cli.watch import watching

                trajectories = generator.watched(sources, k, request, judge, fixed)
                return watching(sources, trajectories, answer_follows=sys.stdout.isatty() and not file)
            if not pool:
                return generator.winners(sources, k, request, judge, fixed)
            made = generator.pools(sources, k, request, fixed)
            return (json.dumps({"format": FORMAT, "candidates": candidates}) for candidates in made)

        answers([""])  # a mistake in the options shows before any input is awaited
        if line_by_line and not (templates or file):
            lines = (line for sources in arrivals(input) for line in answers(sources))
            _print(tqdm(lines, unit=" sources", delay=2, disable=watch or sys.stdin.isatty()))
            return
        inputs = read_inputs(input, source_column, target_column)
        answered = answers(inputs.sources, _read_templates(templates, inputs.sources) if templates else None)
        counted = tqdm(answered, total=len(inputs.sources), unit=" sources", delay=2, disable=watch)
        if file:
            file.write(inputs, counted)
        else:
            _print(counted)


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)


def _read_templates(path: Path, sources: list[str]) -> list[str]:
    from ardiff.reading.lines import read_lines

    templates = read_lines(path)
    if any(map(str.strip, (*templates[len(sources) :], *sources[len(templates) :]))):
        raise UserError(
            f"unequal line counts: {path} has {len(templates):,} templates for {len(sources):,} sources. "
            "Give it one line for each line or row of the input."
        )
    return (templates + [""] * len(sources))[: len(sources)]


def import_checkpoint(
    checkpoint: Annotated[Path, Argument(help="One of the authors' released checkpoints.")],
    model_dir: Annotated[Path, Argument(help="The model folder to make, such as data/xsum-released.")],
    tokenizer: Annotated[
        str, Option(help="bert-base-uncased, a tokenizer.json, or a vocab.json with merges.txt beside it.")
    ],
    target_length: Annotated[int, Option(help="N: 50 XSum, 180 CNN/DailyMail, 90 IWSLT14, 54 CommonGen.")],
    anchor: Annotated[float, Option(help="The anchor's position, in multiples of N.")] = 2.0,
    genie: Annotated[
        bool, Option("--genie", help="It was trained with one timestep for all tokens.")
    ] = False,
    lowercase: Annotated[bool, Option("--lowercase", help="It was trained on lower-cased text.")] = False,
    word_separator: Annotated[
        str, Option(help="What stood between a source's words in training: '#' for CommonGen.")
    ] = " ",
) -> None:
    """Turn one of the authors' checkpoints into a model folder. Only weights are loaded; no code runs."""
    if model_dir.exists() and any(model_dir.iterdir()):
        raise UserError(f"{model_dir} is not empty. Name a new folder.")

    from ardiff.models.authors_checkpoints import convert_release
    from ardiff.models.storage import save_model, vocabulary_of
    from ardiff.reading.fetch import fetch_bert_vocabulary
    from ardiff.tokens.tokenizer import Tokenizer

    loaded = Tokenizer.load(fetch_bert_vocabulary() if tokenizer == "bert-base-uncased" else Path(tokenizer))
    sources = {"lowercase": lowercase, "word_separator": word_separator}
    model = convert_release(
        checkpoint, vocabulary_of(loaded), target_length, None if genie else anchor, **sources
    )
    save_model(model_dir, model, loaded)
    print(f"wrote {model_dir}: {sum(weight.numel() for weight in model.parameters()):,} parameters")
