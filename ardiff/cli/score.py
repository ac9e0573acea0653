"""`ardiff score`: score outputs under a named protocol."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ardiff.cli.part_options import SetOption, part_settings
from ardiff.core.errors import UserError, suggest, warn

if TYPE_CHECKING:
    from ardiff.metrics.measure import Scores
    from ardiff.metrics.protocol import ScoringProtocol

_SELF_BLEU = "self-bleu"  # not a protocol file, as it reads pools and no references


def score(
    hyp: Annotated[Path, typer.Option(metavar="F", help="Outputs: lines or a table; for self-bleu, pools.")],
    ref: Annotated[
        list[Path] | None,
        typer.Option(metavar="F", help="References: lines or a table. Repeat for several."),
    ] = None,
    protocol: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="bleu, rouge, bertscore, fluency, xsum, cnndm, commongen, iwslt-dinoiser, "
            "iwslt-seqdiffuseq, self-bleu, or your own in parts/protocols/.",
        ),
    ] = "bleu",
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For fluency and bertscore: a Hugging Face model, or its folder."),
    ] = None,
    settings: SetOption = None,
    lang: Annotated[
        str | None, typer.Option(metavar="L", help="The outputs' language, such as de or en-zh. Default: en.")
    ] = None,
    lowercase: Annotated[bool, typer.Option("--lowercase", help="Ignore case. ROUGE always does.")] = False,
    source: Annotated[
        Path | None, typer.Option(metavar="F", help="Sources, one per line. They group commongen's rows.")
    ] = None,
    drop_repeats: Annotated[
        bool, typer.Option("--drop-repeats", help="For ROUGE: drop short and repeated sentences, as in GLGE.")
    ] = False,
    verbatim: Annotated[
        bool,
        typer.Option("--verbatim", help="Score each line as it stands: read no layout, and clean nothing."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Print scores, with 95% bootstrap intervals and a signature of the settings.

    They run from 0 to 100, except fluency, which is a log-likelihood per token and needs no --ref.
    """
    if protocol == _SELF_BLEU:
        others = {"--ref": ref, "--source": source, "--drop-repeats": drop_repeats, "--set": settings}
        if given := [option for option, value in {**others, "--model": model}.items() if value]:
            raise UserError(
                f"self-bleu compares the samples of a pool with each other. Leave out {given[0]}."
            )
        _show(_self_bleu(hyp, lowercase, verbatim), as_json)
        return
    shared = {"language": lang, "lowercase": lowercase or None, "drop_repeats": drop_repeats or None}
    chosen = _choose(protocol, shared | {"model": model}, part_settings(settings))
    if not ref and chosen.needs_references:
        raise UserError(f"the {protocol} protocol needs references. Add --ref FILE.")
    if source and not chosen.reads_sources:
        raise UserError(f"the {protocol} protocol reads no sources. Leave out --source.")
    _show(_scored(chosen, hyp, ref or [], source, verbatim), as_json)


def _choose(name: str, shared: dict[str, Any], own: dict[str, Any]) -> "ScoringProtocol":
    from ardiff.core.parts import find_at, names
    from ardiff.metrics.language import base_language
    from ardiff.metrics.protocol import ScoringProtocol

    if name not in (choices := [*names(ScoringProtocol.kind), _SELF_BLEU]):
        raise UserError(f"--protocol: unknown protocol '{name}'. {suggest(name, choices)}")
    protocol = find_at(ScoringProtocol, name, "--protocol")
    if shared["drop_repeats"] and "drop_repeats" not in protocol.model_fields:
        raise UserError(f"--drop-repeats is for the ROUGE protocols, not for {name}. Leave it out.")
    if shared["model"] is not None and "model" not in protocol.model_fields:
        raise UserError(f"--model is for fluency and bertscore, not for {name}. Leave it out.")
    try:
        base_language(shared["language"] or "en")
    except ValueError as error:
        raise UserError(f"--lang: {error}") from None
    return protocol.parse(protocol.declared(shared) | own, f"--protocol {name}")


def _self_bleu(path: Path, lowercase: bool, verbatim: bool) -> "Scores":
    from ardiff.metrics.cleaning import cleaner, sampling, signed
    from ardiff.metrics.diversity import self_bleu
    from ardiff.reading.text_traits import too_short_for_bleu
    from ardiff.results.pools import read_pools

    pools, sample = sampling(read_pools(path, at_least=2))
    clean, names = cleaner([] if verbatim else sample)
    scores = self_bleu((list(map(clean, pool)) for pool in pools), lowercase=lowercase)
    if too_short_for_bleu(list(map(clean, sample))):
        warn(
            f"hardly any sample in {path} has 4 tokens, so Self-BLEU is low even where the samples are equal."
        )
    return signed(scores, names)


def _scored(
    protocol: "ScoringProtocol", hyp: Path, refs: list[Path], source: Path | None, verbatim: bool
) -> "Scores":
    from ardiff.metrics.cleaning import cleaned, signed
    from ardiff.metrics.pairing import aligned
    from ardiff.metrics.text_files import read_files

    files = read_files(hyp, refs, source, verbatim)
    if not (refs or files[0].rows):
        raise UserError(f"{hyp}: there is no output to score. Check the path.")
    # Alone, the outputs keep their last blank lines, each of which is an empty output.
    output_rows, *columns = aligned(files) if files[1:] else [files[0].rows]
    outputs, sources = [row[0] for row in output_rows], [row[0] for row in columns.pop()] if source else None
    columns = columns or [[[] for _ in outputs]]
    references, names = [[text for row in rows for text in row] for rows in zip(*columns, strict=True)], []
    if not verbatim:
        texts = cleaned(protocol, outputs, columns)
        outputs, references = texts.outputs, texts.references
        names = [*(name for file in files for name in file.removed), *texts.names]
    if refs:
        _check_references(references, ", ".join(map(str, refs)), protocol.groups_rows and source is None)
    for caution in protocol.cautions(outputs, [text for row in references for text in row]):
        warn(caution)
    return signed(protocol.score(outputs, references, sources), names)


def _check_references(references: list[list[str]], where: str, must_be_grouped: bool) -> None:
    counts = [sum(bool(text.strip()) for text in row) for row in references]
    if not any(counts):
        raise UserError(f"{where}: there is no reference text to score against. Check the path.")
    if must_be_grouped and max(counts) == 1 < len(counts):
        raise UserError(
            f"{where} has one reference a row, so nothing shows which rows belong to one example. "
            "Add --source FILE, with each row's source."
        )
    if 0 in counts:
        warn(
            f"{where}: no reference on {counts.count(0):,} line(s), first line {counts.index(0) + 1}, "
            f"so only the other {len(counts) - counts.count(0):,} are scored."
        )


def _show(scores: "Scores", as_json: bool) -> None:
    from ardiff.metrics.intervals import interval

    values = scores.values
    intervals = {name: interval(measure) for name, measure in scores.measures.items()}
    if as_json:
        content = {"metrics": values, "signature": scores.signature, "intervals": intervals}
        print(json.dumps(content | {"not_measured": scores.not_measured}))
        return
    width = max(9, *map(len, values))
    for name, (low, high) in intervals.items():
        print(f"{name:<{width}} {values[name]:6.2f}  (95% interval {low:.2f} to {high:.2f})")
    for name, reason in scores.not_measured.items():
        print(f"{name:<{width}} not measured: {reason}")
    print(f"{'signature':<{width}} {scores.signature}")
