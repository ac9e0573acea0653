"""The paper's tables and figures, and which file of a report answers to each."""

from dataclasses import dataclass

from ardiff.results.scores import Kind


@dataclass(frozen=True)
class Exhibit:
    name: str
    subject: str
    corpora: tuple[str, ...]  # the paper's data sets for it; none if any will do
    blocks: str  # a pattern for `PublishedData.blocks`
    needs: str  # what a report must have run
    kind: Kind | None = None  # of the scores to list
    protocol: str | None = None  # that those scores must have, on the paper's own data only


def _main(table: int, subject: str, protocol: str, *corpora: str) -> Exhibit:
    needs = f"a main experiment under the {protocol} protocol"
    return Exhibit(f"Table {table}", subject, corpora, "{}-test-main*", needs, "main", protocol)


def _sweep(table: int, subject: str, kind: Kind, corpus: str) -> Exhibit:
    return Exhibit(f"Table {table}", subject, (corpus,), f"{{}}-test-{kind}*", _experiment(kind), kind)


def _experiment(kind: Kind) -> str:
    return f"an experiment of the kind {kind}"


EXHIBITS = [
    Exhibit("Table 1", "training settings", (), "{}-settings", "a trained model"),
    _main(2, "summaries of XSum", "xsum", "xsum"),
    _main(3, "summaries of CNN/DailyMail", "cnndm", "cnndm"),
    _main(4, "translation of IWSLT14, scored as SeqDiffuSeq was", "iwslt-seqdiffuseq", "iwslt14-de-en"),
    _main(5, "translation of IWSLT14, in SacreBLEU", "iwslt-dinoiser", "iwslt14-de-en", "iwslt14-en-de"),
    _main(6, "sentences from CommonGen's concepts", "commongen", "commongen"),
    _sweep(7, "decoding in 2 and 3 steps", "steps", "xsum"),
    _sweep(8, "the diversity of samples", "diversity", "xsum"),
    _sweep(9, "the anchor point", "anchors", "iwslt14-de-en"),
    Exhibit("Figure 1", "token timesteps", (), "{}-timesteps", "left-to-right timesteps"),
    Exhibit("Figure 2", "skipping against DDIM", ("xsum",), "{}-test-samplers", _experiment("samplers")),
    Exhibit("Figure 3", "a sentence emerging", (), "{}-trajectory-1", _experiment("trajectory")),
    Exhibit(
        "Figure 4",
        "the number of candidates",
        ("iwslt14-de-en",),
        "{}-test-candidates",
        _experiment("candidates"),
    ),
]
