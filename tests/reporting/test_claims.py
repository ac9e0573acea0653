import numpy as np
import pytest
from scipy import stats

from ardiff.reporting.findings import claims
from ardiff.reporting.findings.verdicts import verdict_table
from reporting.planted import Planted

# Each plants the smallest experiment that tests its claim; a positive effect favours the paper.


def genie(planted, effect):
    return planted.add("main", "ardiff", 50 + effect, k=10).add("main", "genie", 50, k=10)


def three_steps(planted, effect):
    return planted.add("steps", "ardiff", 50 + effect, steps=3).add("steps", "genie", 50, steps=2000)


def degradation(planted, effect):
    for steps, drop in {20: 0, 3: 6, 2: 9}.items():
        planted.add("steps", "ardiff", 40 - drop + effect * bool(drop), steps=steps)
        planted.add("steps", "genie", 50 - drop, steps=steps)
    return planted


def samplers(planted, effect):
    for steps in (2, 20):
        planted.add("samplers", "ardiff", 40 + steps + effect, steps=steps)
        planted.add("samplers", "ardiff", 40 + steps, steps=steps, sampler="ddim")
    return planted


def anchors(planted, effect):
    for anchor, value in {1.0: 30, 2.0: 50 + effect, 3.0: 50}.items():
        planted.model(f"a{anchor:g}", "ardiff", anchor).add("anchors", f"a{anchor:g}", value)
    return planted


def candidates(planted, effect):
    for k, value in {1: 30, 200: 50 + effect, 500: 20, 1000: 50}.items():
        planted.add("candidates", "ardiff", value, k=k)
    return planted


def diversity(planted, effect):
    planted.add("diversity", "ardiff", 50, k=10, self_bleu=60 - effect)
    planted.add("diversity", "transformer", 50, k=10, self_bleu=100, sampler="greedy")
    return planted.add("diversity", "transformer", 50, k=10, self_bleu=60, sampler="nucleus")


def transformer(planted, effect):
    planted.add("main", "ardiff", 10, k=1).add("main", "transformer", 10, sampler="greedy")
    return planted.add("main", "ardiff", 50 + effect, k=50).add("main", "transformer", 50)


SUPERIORITY = [
    (genie, claims.beats_genie),
    (degradation, claims.degrades_less),
    (samplers, claims.skipping_beats_ddim),
    (anchors, claims.anchor_2n_is_best),
    (diversity, claims.more_diverse),
]
EQUALITY = [
    (three_steps, claims.three_steps_suffice),
    (candidates, claims.k_saturates),
    (transformer, claims.matches_transformer),
]


@pytest.mark.parametrize(("plant", "claim"), SUPERIORITY + EQUALITY)
@pytest.mark.parametrize(("effect", "verdict"), [(4, "supported"), (0, "inconclusive"), (-4, "contradicted")])
def test_each_claim_falls_each_way(plant, claim, effect, verdict):
    finding = claim(plant(Planted(noise=8), effect).study())
    assert finding.verdict == verdict
    assert min(check.difference.value for check in finding.checks) == pytest.approx(effect, abs=1e-6)


@pytest.mark.parametrize(("plant", "claim"), SUPERIORITY + EQUALITY)
def test_a_precise_tie_supports_only_claims_of_equality(plant, claim):
    verdict = claim(plant(Planted(noise=0.5), 0).study()).verdict
    assert verdict == ("supported" if (plant, claim) in EQUALITY else "inconclusive")


def test_the_interval_is_that_of_a_paired_t_test():
    planted = genie(Planted(noise=2), 1)
    ours, theirs = (100 * planted.statistics[r.scores[0].statistics][:, 0] for r in planted.results)
    (check,) = claims.beats_genie(planted.study()).checks
    assert check.difference.interval == pytest.approx(
        stats.ttest_rel(ours, theirs).confidence_interval(), abs=0.06
    )
    assert (check.verdict, stats.ttest_ind(ours, theirs).pvalue > 0.05) == ("supported", True)


def test_a_subset_is_compared_on_the_shared_sources():
    planted = Planted(drift=20, noise=0).add("steps", "ardiff", 50, steps=3)
    planted.add("steps", "genie", 48, steps=2000, n=40)
    assert planted.results[1].scores[0].value > 60
    (check,) = claims.three_steps_suffice(planted.study()).checks
    assert (check.n, check.difference.value, check.verdict) == (40, pytest.approx(2), "supported")
    assert "667× fewer steps" in check.text


def test_claims_without_their_experiment_say_what_to_add():
    for finding in claims.judge(Planted().add("main", "ardiff", 50).study()).values():
        assert (finding.verdict, finding.checks) == ("inconclusive", [])
        assert finding.missing.startswith("Add a")


def test_scores_of_zero_support_nothing():
    findings = claims.judge(Planted().every_experiment(scale=0).study())
    assert [finding.verdict for finding in findings.values()] == ["inconclusive"] * 8
    assert all(finding.checks for finding in findings.values())


def test_a_handful_of_sources_decides_nothing():
    planted = Planted().add("main", "ardiff", 80, n=5).add("main", "genie", 20, n=5)
    assert claims.beats_genie(planted.study()).verdict == "inconclusive"


def test_seeds_that_disagree_decide_nothing():
    planted = genie(Planted(), 3)
    assert claims.beats_genie(planted.study()).verdict == "supported"
    planted.model("again", "ardiff", seed=1, repeats="ardiff").add("main", "again", 48, k=10)
    (check,) = claims.beats_genie(planted.study()).checks
    assert (check.verdict, check.difference.value) == ("inconclusive", pytest.approx(np.mean([3, -2])))


def over_seeds(ours, theirs):
    """Each maps a seed to its score. The sources add no doubt."""
    planted = Planted(noise=0)
    for family, scores in (("ardiff", ours), ("genie", theirs)):
        for i, (seed, score) in enumerate(scores.items()):
            name = f"{family}-{seed}" if i else family
            planted.model(name, family, seed=seed, repeats=family if i else None).add("main", name, score)
    (check,) = claims.beats_genie(planted.study()).checks
    return check.difference.interval


@pytest.mark.parametrize("seeds", [2, 3, 6])
def test_equal_seeds_get_the_interval_of_a_paired_t_test(seeds):
    ours, theirs = np.random.default_rng(seeds).normal([[51], [50]], 1, (2, seeds))
    first, *others = enumerate(theirs)
    interval = over_seeds(dict(enumerate(ours)), dict([first, *reversed(others)]))
    low, high = stats.ttest_rel(ours, theirs).confidence_interval()
    assert interval == pytest.approx((low, high), abs=0.02 * (high - low))


def test_seeds_against_one_training_get_the_interval_of_a_t_test():
    ours = [52.0, 53.5, 52.5]
    expected = stats.ttest_1samp(np.subtract(ours, 50), 0).confidence_interval()
    assert over_seeds(dict(enumerate(ours)), {0: 50}) == pytest.approx(expected, abs=0.05)


def test_unequal_seeds_are_not_paired():
    ours, theirs = [51, 53, 55], [50, 52, 54]
    low, high = over_seeds(dict(enumerate(ours)), dict(enumerate(theirs, 3)))
    welch = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert low <= welch.low < 0 and high >= welch.high


def test_an_anchor_with_another_budget_is_not_compared():
    planted = anchors(Planted(), 4).model("a3", "ardiff", 3.0, steps=10)
    finding = claims.anchor_2n_is_best(planted.study())
    assert (finding.verdict, [check.verdict for check in finding.checks]) == ("inconclusive", ["supported"])


def test_a_rise_below_the_papers_plateau_does_not_contradict_it():
    planted = Planted().add("candidates", "ardiff", 40, k=10).add("candidates", "ardiff", 45, k=50)
    finding = claims.k_saturates(planted.study())
    assert finding.verdict == "inconclusive"
    assert "add k = 200" in finding.checks[0].flaw
    (row,) = verdict_table(planted.study(), {"Saturates": finding}, "claims", "Claims").rows
    assert (row[3].text, row[4].text) == ("-5.00", "not judged")


@pytest.mark.parametrize(("plant", "claim"), SUPERIORITY + EQUALITY)
@pytest.mark.parametrize("effect", [4, -4])
def test_a_model_that_has_not_learned_decides_nothing(plant, claim, effect):
    class Barely(Planted):
        def add(self, kind, model, value, **settings):
            return super().add(kind, model, value / 25, **settings)

    finding = claim(plant(Barely(noise=0.01), effect).study())
    assert finding.verdict == "inconclusive"
    assert all("not learned" in check.flaw for check in finding.checks) and finding.checks


def test_one_unlearned_side_is_enough_but_one_bad_decoding_is_not():
    planted = Planted().add("main", "ardiff", 0.7, k=10).add("main", "transformer", 16)
    assert claims.matches_transformer(planted.study()).verdict == "inconclusive"
    assert claims.matches_transformer(planted.add("steps", "ardiff", 9).study()).verdict == "contradicted"


def test_genie_is_met_on_the_same_canvas():
    planted = Planted().model("fitted", "genie", options={"canvas": "fitted"}).add("main", "fitted", 10, k=10)
    (check,) = claims.beats_genie(genie(planted, 4).study()).checks
    assert check.difference.value == pytest.approx(4)


@pytest.mark.parametrize(
    ("corpus", "protocol", "over_genie", "over_transformer"),
    [
        ("commongen", "commongen", "+3.10 BLEU-4 (Table 6) on CommonGen", "-1.81 BLEU (Table 5) on IWSLT14"),
        ("iwslt14-en-de", "iwslt-dinoiser", "+2.12 BLEU (Table 5) on IWSLT14 En", "-2.29 BLEU (Table 5)"),
        ("multi30k", "bleu", "+4.87 BLEU (Table 4) and +2.35 BLEU (Table 5)", "+0.21 BLEU (Table 4)"),
        ("files", "cnndm", "+2.33 mean ROUGE (Table 2) on XSum", "+0.47 mean ROUGE (Table 2)"),
    ],
)
def test_each_claim_has_the_papers_own_effect(corpus, protocol, over_genie, over_transformer):
    findings = claims.judge(Planted(corpus, [protocol]).add("main", "ardiff", 50).study())
    facts = [
        over_genie,
        "-0.04",
        "+2.86",
        "Figure 2",
        "+0.57",
        "0.5 BLEU",
        "+45.2 to +69.6",
        over_transformer,
    ]
    for fact, finding in zip(facts, findings.values(), strict=True):
        assert fact in finding.in_the_paper
