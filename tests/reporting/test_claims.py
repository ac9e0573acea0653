import pytest

from ardiff.reporting.analysis.paper import all_quotes
from ardiff.reporting.findings.paper_claims import CLAIMS, claim_table, claims_paragraph, judge_claims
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


PLANTS = (genie, three_steps, degradation, samplers, anchors, candidates, diversity, transformer)
CLAIM_OF = dict(zip(PLANTS, CLAIMS, strict=True))
EQUALITY = (three_steps, candidates, transformer)


def verdicts(plant, planted):
    return judge_claims(planted.study())[CLAIM_OF[plant]]


def least(plant, planted):
    return min(verdicts(plant, planted), key=lambda verdict: verdict.difference.value)


def said(planted):
    return claims_paragraph(judge_claims(planted.study()))


def seen(planted):
    return [row[3] for row in claim_table(planted.study(), judge_claims(planted.study())).rows]


@pytest.mark.parametrize("plant", PLANTS)
@pytest.mark.parametrize(("effect", "side"), [(4, 1), (0, 0), (-4, -1)])
def test_each_claim_falls_each_way(plant, effect, side):
    verdict = least(plant, plant(Planted(noise=8), effect))
    assert (verdict.side, verdict.difference.value) == (side, pytest.approx(effect, abs=1e-6))


@pytest.mark.parametrize("plant", PLANTS)
def test_a_precise_tie_favours_only_claims_of_equality(plant):
    assert least(plant, plant(Planted(noise=0.5), 0)).side == (plant in EQUALITY)


@pytest.mark.parametrize(
    ("effect", "outcome", "word", "style"),
    [(4, "saw", "seen", "gain"), (-4, "saw the opposite of", "opposite seen", "loss")],
)
def test_a_run_says_what_it_saw_and_whether_with_one_seed(effect, outcome, word, style):
    opening = (
        f"At its own scale, this run tests 1 of the paper's 8 claims. It {outcome} “{CLAIMS[0].statement}”."
    )
    once = genie(Planted(), effect)
    assert said(once) == f"{opening} All of this rests on one seed, so it may be the luck of training."
    assert [(cell.text, cell.style) for cell in seen(once)] == [(f"{word} with one seed", "")]
    thrice = Planted().seeds("main", "genie", [50, 51, 49])
    thrice.seeds("main", "ardiff", [50 + effect, 51.2 + effect, 49.1 + effect])
    assert said(thrice) == opening
    assert [(cell.text, cell.style) for cell in seen(thrice)] == [(word, style)]


def test_seeds_that_disagree_show_nothing():
    planted = Planted().seeds("main", "genie", [50, 50]).seeds("main", "ardiff", [53, 48])
    assert said(planted).endswith("It did not see “AR-Diffusion beats GENIE”.")


def test_a_subset_is_compared_on_the_shared_sources():
    planted = Planted(drift=20, noise=0).add("steps", "ardiff", 50, steps=3)
    planted.add("steps", "genie", 48, steps=2000, n=40)
    assert planted.results[1].scores[0].value > 60
    (verdict,) = verdicts(three_steps, planted)
    assert (verdict.n, verdict.difference.value, verdict.side) == (40, pytest.approx(2), 1)


def test_one_row_tests_no_claim():
    assert said(Planted().add("main", "ardiff", 50)) == ""


def test_scores_of_zero_show_nothing():
    assert "tests 8 of the paper's 8 claims. It could not judge 8" in said(
        Planted().every_experiment(scale=0)
    )


def test_a_handful_of_sources_shows_nothing():
    planted = Planted().add("main", "ardiff", 80, n=5).add("main", "genie", 20, n=5)
    assert [cell.text for cell in seen(planted)] == ["not judged"]


def test_an_anchor_with_another_budget_is_not_compared():
    assert "It saw “The anchor" in said(planted := anchors(Planted(), 4))
    assert "It saw only part of “The anchor" in said(planted.model("a3", "ardiff", 3.0, steps=10))


def test_a_claim_that_falls_both_ways_says_so():
    assert "It saw both sides of “The anchor" in said(anchors(Planted(), -4))


def test_a_rise_below_the_papers_plateau_does_not_test_it():
    assert said(Planted().add("candidates", "ardiff", 40, k=10).add("candidates", "ardiff", 45, k=50)) == ""


@pytest.mark.parametrize("plant", PLANTS)
def test_a_model_that_has_not_learned_shows_nothing(plant):
    class Barely(Planted):
        def add(self, kind, model, value, **settings):
            return super().add(kind, model, value / 25, **settings)

    assert {cell.text for cell in seen(plant(Barely(noise=0.01), 4))} == {"not judged"}


def test_one_unlearned_side_is_enough_but_one_bad_decoding_is_not():
    planted = Planted().add("main", "ardiff", 0.7, k=10).add("main", "transformer", 16)
    assert least(transformer, planted).side == 0
    assert least(transformer, planted.add("steps", "ardiff", 9)).side == -1


def test_genie_is_met_on_the_same_canvas():
    planted = Planted().model("fitted", "genie", options={"canvas": "fitted"}).add("main", "fitted", 10, k=10)
    assert least(genie, genie(planted, 4)).difference.value == pytest.approx(4)


def test_genie_is_not_beaten_by_a_better_recipe():
    planted = genie(Planted().model("ardiff", options={"canvas": "full", "recipe": "fast"}), 4)
    assert [cell.text for cell in seen(planted)] == ["not judged"]
    planted.model("fast", "genie", options={"canvas": "full", "recipe": "fast"}).add("main", "fast", 53, k=10)
    assert least(genie, planted).difference.value == pytest.approx(1)


def test_custom_recipes_meet_only_if_their_ingredients_are_the_same():
    def custom(walk):
        return {"canvas": "full", "recipe": "custom", "walk": walk}

    planted = Planted().model("ardiff", options=custom(0.9)).add("main", "ardiff", 54, k=10)
    planted.model("other", "genie", options=custom(0.0)).add("main", "other", 50, k=10)
    assert [cell.text for cell in seen(planted)] == ["not judged"]
    planted.model("same", "genie", options=custom(0.9)).add("main", "same", 53, k=10)
    assert least(genie, planted).difference.value == pytest.approx(1)


def test_a_model_with_another_order_does_not_stand_for_ar_diffusion():
    planted = Planted().model("mine", "ardiff", timestep_function={"name": "right-to-left", "anchor": 2.0})
    assert said(planted.add("main", "mine", 30).add("main", "genie", 20)) == ""


def test_the_quoted_effects_follow_from_the_papers_tables():
    steps, diverse, anchored = ([q for q in all_quotes() if q.table == table] for table in (7, 8, 9))
    quality = {(quote.system, quote.steps): quote.quality for quote in steps}
    drop = {(quote.system, quote.steps): float(quote.drop) for quote in steps if quote.drop}
    by_anchor = {quote.anchor: quote.quality for quote in anchored}
    (ours,) = (quote.quality for quote in diverse if quote.system == "AR-Diffusion")
    gaps = [quote.quality - ours for quote in diverse if quote.system == "BART"]
    figures = {
        three_steps: [f"{quality['AR-Diffusion', 3] - quality['GENIE', 2000]:+.2f}"],
        degradation: [f"{drop['GENIE', few] - drop['AR-Diffusion', few]:+.2f}" for few in (2, 3)],
        anchors: [f"{by_anchor[2] - by_anchor[anchor]:+.2f}" for anchor in (1, 3)],
        diversity: [f"{min(gaps):+.1f}", f"{max(gaps):+.1f}"],
    }
    for plant, expected in figures.items():
        assert [word for word in CLAIM_OF[plant].effect.split() if word[0] in "+-"] == expected


@pytest.mark.parametrize(
    ("corpus", "protocol", "over_genie", "over_transformer"),
    [
        ("commongen", "commongen", "+3.10 BLEU-4 (Table 6) on CommonGen", "-1.81 BLEU (Table 5) on IWSLT14"),
        ("iwslt14-en-de", "iwslt-dinoiser", "+2.12 BLEU (Table 5) on IWSLT14 En", "-2.29 BLEU (Table 5)"),
        ("multi30k", "bleu", "+4.87 BLEU (Table 4) and +2.35 BLEU (Table 5)", "+0.21 BLEU (Table 4)"),
        ("files", "cnndm", "+2.33 mean ROUGE (Table 2) on XSum", "+0.47 mean ROUGE (Table 2)"),
    ],
)
def test_the_papers_leads_are_quoted_for_the_nearest_data(corpus, protocol, over_genie, over_transformer):
    study = Planted(corpus, [protocol]).add("main", "ardiff", 50).study()
    assert over_genie in CLAIM_OF[genie].in_the_paper(study)
    assert over_transformer in CLAIM_OF[transformer].in_the_paper(study)
