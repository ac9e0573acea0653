"""What every scoring protocol must do, built in or a user's own."""

import numpy as np
import pytest

from ardiff.bench.mbr import make_pools
from ardiff.core.errors import UserError
from ardiff.core.parts import Choice, names
from ardiff.metrics.intervals import interval, resample
from ardiff.metrics.measure import Measure
from ardiff.metrics.protocol import ScoringProtocol
from ardiff.metrics.settings import ScoringSettings
from ardiff.pipeline.scoring import _warn_once, remembered, score_outputs
from judges import entry

HEAD = "import numpy as np\nfrom ardiff.metrics.protocol import ScoringProtocol\n"
OWN = {
    "word-recall": """
class WordRecall(ScoringProtocol):
    lowercase: bool = True

    def statistics(self, outputs, references, sources):
        pairs = [(set(output.split()), set(texts[0].split())) for output, texts in zip(outputs, references)]
        return {"recall": np.array([100 * len(ours & theirs) / len(theirs) for ours, theirs in pairs])}
""",
    "word-cosine": """
class WordCosine(ScoringProtocol):
    def statistics(self, outputs, references, sources):
        pairs = [(set(output.split()), set(texts[0].split())) for output, texts in zip(outputs, references)]
        return {"cosine": np.array([[len(ours & theirs), len(ours), len(theirs)] for ours, theirs in pairs])}

    def value(self, metric, totals):
        shared, ours, theirs = totals
        return 100 * shared / np.sqrt(ours * theirs) if ours else 0
""",
}
POOLS = make_pools(40, 2, seed=0)
OUTPUTS, REFERENCES = [pool[0] for pool in POOLS], [pool[1:] for pool in POOLS]


@pytest.fixture
def write_part(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))  # METEOR's Java takes seconds to start
    folder = tmp_path / "parts/protocols"
    folder.mkdir(parents=True)
    return lambda name, code: (folder / f"{name.replace('-', '_')}.py").write_text(HEAD + code)


@pytest.fixture(params=[*names("protocols"), *OWN])
def name(request, write_part):
    if request.param in OWN:
        write_part(request.param, OWN[request.param])
    return request.param


@pytest.fixture
def protocol(name):
    return ScoringProtocol.chosen(Choice(**entry(name)), "params.yaml")


def test_better_outputs_score_higher_and_empty_ones_count(protocol):
    if not protocol.needs_references:
        pytest.skip("it does not compare the outputs with references")
    perfect = [texts[0] for texts in REFERENCES]
    ranked = [perfect, OUTPUTS, OUTPUTS[:20] + [""] * 20, [""] * 40]
    values = np.array([list(protocol.score(outputs, REFERENCES).values.values()) for outputs in ranked])
    assert values[0] == pytest.approx(100) and (np.diff(values, axis=0) < 0).all() and not values[-1].any()
    assert protocol.validation in ("bleu", "rouge", None)


def test_the_signature_names_the_protocol_and_follows_its_switches(name, protocol):
    def signature(**changes):
        return protocol.model_copy(update=changes).score(OUTPUTS[:2], REFERENCES[:2]).signature

    assert signature().split()[0] == f"protocol:{name}"
    for key, value in protocol.model_dump().items():
        assert not isinstance(value, bool) or signature(**{key: not value}) != signature()


def test_stored_scores_give_the_same_values_and_intervals_without_the_protocol(name, protocol, tmp_path):
    settings, sources = ScoringSettings.parse({"protocols": [entry(name)]}, "params.yaml"), ["the same"] * 40
    for _ in range(2):
        scores, statistics = remembered(
            tmp_path / "kept.npz",
            lambda: score_outputs(OUTPUTS, REFERENCES, None, settings, "k", sources=sources),
        )
    measures, heads = (protocol.score(OUTPUTS[:n], REFERENCES[:n]).measures for n in (40, 25))
    assert [row.metric for row in scores if row.statistics] == list(measures)
    for row in scores[: len(measures)]:
        stored = Measure(row.aggregate, statistics[row.statistics])
        assert len(stored.statistics) == 40
        assert row.ci_low < row.value < row.ci_high
        assert stored.value == pytest.approx(row.value) == measures[row.metric].value
        assert interval(stored) == pytest.approx((row.ci_low, row.ci_high), abs=0.1)
        if row.metric != "cider":  # its word weights come from all the sources
            assert stored.head(25).value == pytest.approx(heads[row.metric].value)
            assert np.abs(resample(stored.head(25)) - resample(heads[row.metric])).mean() < 0.05


def test_a_source_without_a_reference_keeps_its_row_but_counts_for_nothing(name, protocol, capsys):
    settings, references = ScoringSettings.parse({"protocols": [entry(name)]}, "params.yaml"), REFERENCES[:9]
    _warn_once.cache_clear()
    for _ in range(2):
        scores, statistics = score_outputs(OUTPUTS[:11], [[""], *references, [" ", ""]], None, settings, "k")
    assert capsys.readouterr().err == "warning: 2 of 11 sources have no reference, and are left out.\n"
    whole, head = (protocol.score(OUTPUTS[1 : n + 1], references[:n]).values for n in (9, 4))
    for row in (row for row in scores if row.statistics):
        stored = Measure(row.aggregate, statistics[row.statistics])
        assert len(stored.statistics) == 11 and row.value == pytest.approx(whole[row.metric]) == stored.value
        assert row.metric == "cider" or stored.head(5).value == pytest.approx(head[row.metric])


def test_a_users_formula_is_resampled_as_if_those_sources_were_scored_again(write_part):
    write_part("word-cosine", OWN["word-cosine"])
    protocol = ScoringProtocol.chosen("word-cosine", "params.yaml")
    assert protocol.score(["a b", "c"], [["a"], ["c d e"]]).values["cosine"] == pytest.approx(200 / 12**0.5)
    rows = np.random.default_rng(0).integers(40, size=40)
    again = protocol.score([OUTPUTS[row] for row in rows], [REFERENCES[row] for row in rows])
    assert resample(protocol.score(OUTPUTS, REFERENCES).measures["cosine"])[0] == again.values["cosine"]


def test_a_users_protocol_gets_the_sources_and_keeps_its_defaults(write_part):
    write_part(
        "copies",
        """
class Copies(ScoringProtocol):
    lowercase: bool = True

    def statistics(self, outputs, references, sources):
        return {"copies": [100 * (output == source) for output, source in zip(outputs, sources)]}
""",
    )
    settings = ScoringSettings.parse({"protocols": ["copies"], "language": "de"}, "params.yaml")
    (row,), _ = score_outputs(list("abcd"), [["x"]] * 4, None, settings, "k", sources=list("axxx"))
    assert (row.value, row.signature) == (25, "protocol:copies lowercase:True")


@pytest.mark.parametrize(
    ("returned", "more", "message"),
    [
        ("[1, 2]", "", "should return"),
        ("{'m': [1]}", "", r"\(1,\) for 2 sources"),
        ("{'m': ['a', 'b']}", "", "table of numbers"),
        ("{'m': [1, np.nan]}", "", "NaN"),
        ("{'m': np.ones((2, 3))}", "", "Define value"),
        ("{'m': [0, 0]}", "def value(self, metric, totals): return 1 / totals[0]", "finite number"),
        ("0", "del statistics", "no method statistics"),
    ],
)
def test_a_faulty_protocol_is_named(write_part, returned, more, message):
    write_part(
        "own", f"class Own(ScoringProtocol):\n def statistics(self, *texts): return {returned}\n {more}"
    )
    with pytest.raises(UserError, match=f"Own.*{message}"):
        ScoringProtocol.chosen("own", "params.yaml").score(["a", "b"], [["a"], ["b"]])
