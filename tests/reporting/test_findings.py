"""The report's opening, and its comparison of scale."""

import pytest
from matplotlib.figure import Figure

from ardiff.reporting.figures.curves import time_figures, training_figures
from ardiff.reporting.figures.diagrams import schedule_figures, timestep_figures
from ardiff.reporting.figures.trade_offs import diversity_figures
from ardiff.reporting.findings.paper_claims import judge_claims
from ardiff.reporting.findings.scale import scale_figures, scale_table
from ardiff.reporting.findings.summary import finding_sentences, headline_table
from ardiff.reporting.layout.canvas import model_look
from ardiff.reporting.tables.settings_tables import settings_tables
from ardiff.results.scores import Noise
from reporting.planted import Planted, combined


def sentences(planted):
    return finding_sentences(planted.study(), judge_claims(planted.study()))


def texts(rows, columns):
    return [[cell.text for cell in row[:columns]] for row in rows]


@pytest.fixture
def drawn(monkeypatch):
    """The axes of each figure, in place of its files."""
    axes = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: axes.append(figure.axes))
    return axes


def test_times_name_the_machines_of_their_own_rows(drawn):
    planted = Planted().add("main", "ardiff", 30).add("main", "ardiff", 33, k=10).add("main", "cmlm", 28)
    planted.add("main", "transformer", 35).add("anchors", "genie", 20)

    def captions(*machines):
        rows = zip(planted.results, machines, strict=True)
        planted.results = [row.model_copy(update={"hardware": machine}) for row, machine in rows]
        return [block.caption for block in (headline_table(planted.study()), *time_figures(planted.study()))]

    for machines, ending in {
        (None,) * 5: ". Timed on 2 CPU cores.",
        ("a laptop",) * 4 + ("a card",): ". Timed on a laptop.",
        ("a laptop",) * 3 + ("a card",) * 2: ". Times from different machines do not compare. "
        "Timed on a laptop: AR-Diffusion (full canvas) and CMLM. Timed on a card: Transformer.",
    }.items():
        assert [caption[-len(ending) :] for caption in captions(*machines)] == [ending] * 2


def test_one_model_is_set_against_the_paper():
    planted = Planted("commongen", ["commongen"], complete=True).one_model()
    assert sentences(planted) == [
        "On 200 sources, AR-Diffusion (full canvas) scores 15.0 BLEU-4 (20 steps, k = 50). "
        "With 20 steps, k = 1, it scores 11.0.",
        "The paper reports 16.4 for AR-Diffusion (20 steps, k = 50), after 123 million training examples. "
        "Our AR-Diffusion (full canvas) scores 15.0 with the same decoding, after 36.9 million examples "
        "(30% as many). This is a smaller run, not a reproduction.",
        "At its own scale, this run tests 1 of the paper's 8 claims. It saw “Skipping beats DDIM”. "
        "All of this rests on one seed, so it may be the luck of training.",
    ]
    table = headline_table(planted.study())
    assert [row[2].value for row in table.rows] == pytest.approx([11, 14, 15])
    assert [(row[0].text, row[2].text) for row in table.quoted] == [
        ("GENIE", "13.30"),
        ("AR-Diffusion", "16.40"),
    ]


def test_one_search_at_two_widths_is_told_apart_by_k():
    planted = Planted("multi30k", ["bleu"]).add("main", "transformer", 25).add("main", "transformer", 30, k=5)
    assert sentences(planted)[0].endswith("30.0 BLEU (beam, k = 5). With beam, k = 1, it scores 25.0.")


def test_part_of_a_corpus_gets_the_papers_scale_and_none_of_its_scores():
    planted = Planted("iwslt14-de-en", ["iwslt-dinoiser"]).add("main", "ardiff", 12, k=50)
    assert "saw 246 million examples. Ours saw at most 192,000, or 0.078% as many." in sentences(planted)[1]
    assert headline_table(planted.study()).quoted == []
    table = scale_table(planted.study())
    assert [row[1].value for row in table.rows + table.quoted] == [3000 * 64, 160_000 // 2 * 192 * 2 * 8]


@pytest.mark.parametrize(("gap", "chance"), [(5, False), (0.1, True)])
def test_the_winner_is_named_with_its_nearest_rival(gap, chance):
    planted = (
        Planted(noise=5).add("main", "cmlm", 40).add("main", "transformer", 40 + gap).add("main", "genie", 9)
    )
    first = sentences(planted.add("main", "genie", 99, k=50, n=20))[0]
    assert first.startswith("On 200 sources, Transformer scores highest") and "CMLM is next" in first
    assert ("may be chance" in first) == chance


def test_the_main_claim_gets_its_figures_although_another_model_wins():
    planted = (
        Planted(noise=0).add("main", "transformer", 40).add("main", "ardiff", 20).add("main", "genie", 23)
    )
    assert "20.00 BLEU against 23.00, a difference of -3.00" in sentences(planted)[1]


@pytest.mark.parametrize("repeated", [False, True])
def test_a_score_of_one_seed_among_several_is_marked(repeated):
    planted = Planted(noise=0).add("main", "ardiff", 20)
    if repeated:
        planted.model("again", "ardiff", seed=1, repeats="ardiff").add("main", "again", 30)
    table = headline_table(planted.study())
    assert "scores 20.0" in sentences(planted)[0] and len(table.rows) == 1
    assert ["first training seed" in text for text in (sentences(planted)[0], str(table.notes))] == [
        repeated
    ] * 2


def test_no_difference_is_stated_from_a_model_that_has_not_learned():
    said = sentences(Planted().add("main", "ardiff", 20).add("main", "genie", 0.7))
    assert not any("difference" in sentence for sentence in said)


def test_a_model_that_has_not_learned_is_named():
    said = sentences(Planted().add("main", "ardiff", 0.7).add("main", "transformer", 16))
    assert said[1].startswith("AR-Diffusion (full canvas) has not learned the task")
    assert "It could not judge “AR-Diffusion matches the Transformer”." in said[-1]


def test_many_rows_shrink_to_each_models_cheapest_costliest_and_best():
    planted = Planted().every_experiment().add("main", "transformer", 70, sampler="nucleus")
    table = headline_table(planted.study())
    shown = [row[1].text for row in table.rows if row[0].text.startswith(("AR-", "Trans"))]
    assert shown == ["20 steps, k = 1", "20 steps, k = 50", "greedy, k = 1", "beam, k = 1", "nucleus, k = 1"]
    assert "“All scores” has the rest" in str(table.notes)


@pytest.mark.parametrize(("constrained", "free"), [(20, 10), (10, 20)])
def test_the_score_does_not_decide_which_of_a_models_samplers_is_shown(constrained, free):
    planted = Planted().add("main", "levt", constrained, sampler="constrained")
    planted.add("main", "levt", free, sampler="edit")
    for i in range(10):
        planted.add("main", f"own-{i}", 30)
    table = headline_table(planted.study())
    assert [float(row[2].text) for row in table.rows if row[0].text == "levt"] == [constrained, free]
    assert "has the rest" not in str(table.notes)


def test_unknown_families_get_a_label_a_place_and_a_look():
    planted = Planted()
    for i in range(25):
        planted.model(f"own-{i}", label=f"Own {i}", network={"cells": i}, options={"gated": True})
        planted.add("main", f"own-{i}", 10 + i, sampler="own")
    planted.results[0] = planted.results[0].model_copy(update={"nfe": 5.24})
    table, run = headline_table(planted.study()), combined(planted)
    assert [row[0].text for row in table.rows] == [f"Own {i}" for i in range(25)]
    assert table.rows[0][3].text == "5.2"
    assert len({model_look(run, name) for name in run.models}) == 25
    _, networks, options = settings_tables("data", run, planted.key)
    assert "Cells" in networks.header and not {"Heads", "Layers", "T"} & set(networks.header)
    assert texts(options.rows, 2)[0] == ["own-0", "gated: true"]


@pytest.mark.parametrize(
    ("corpus", "protocol", "star"),
    [
        ("commongen", "commongen", [[40_000 * 3072, 16.4]]),
        ("iwslt14-de-en", "iwslt-dinoiser", [[80_000 * 3072, 31.8]]),
        ("multi30k", "bleu", None),
    ],
)
def test_the_curve_is_against_examples_with_the_papers_point_on_its_data(drawn, corpus, protocol, star):
    planted = Planted(corpus, [protocol]).add("main", "ardiff", 10)
    (figure,) = scale_figures(planted.study())
    (axes,) = drawn[0]
    ours, *papers = (line.get_xydata().tolist() for line in axes.lines)
    assert ours == [[64 * point["step"], point["valid_bleu"]] for point in planted.models["ardiff"].curve]
    assert (axes.get_xscale(), papers) == ("log", [star] if star else [])
    assert ("test score, with MBR" in figure.caption) == bool(star)
    low, high = axes.get_xlim()
    assert sum(low <= tick <= high for tick in axes.get_xticks()) >= 3


def test_the_curve_of_a_summariser_is_its_rouge(drawn):
    planted = Planted("cnndm", ["cnndm"]).add("main", "ardiff", 10)
    for point in (curve := planted.models["ardiff"].curve):
        point["valid_rouge"] = point["valid_bleu"] + 7
    (figure,) = scale_figures(planted.study())
    ours, star = (line.get_xydata().tolist() for line in drawn[0][0].lines)
    assert [y for _, y in ours] == [point["valid_rouge"] for point in curve]
    assert star == [pytest.approx([64e6, (39.6 + 16.3 + 37.1) / 3])]
    assert "BLEU" not in figure.caption + figure.title


def test_a_small_gap_in_diversity_looks_small(drawn):
    planted = Planted().add("diversity", "ardiff", 12, k=10, self_bleu=20)
    list(diversity_figures(planted.add("diversity", "genie", 12, k=10, self_bleu=19).study()))
    low, high = drawn[0][0].get_xlim()
    assert low <= 0 and high >= 100


def test_the_loss_plot_has_every_recorded_loss(drawn):
    planted = Planted().add("main", "ardiff", 10)
    list(training_figures("data", combined(planted), planted.key))
    assert [len(axes.lines[0].get_xdata()) for axes in drawn[0]] == [200, 6]


def test_further_seeds_get_a_training_curve_but_no_line_of_the_legend(drawn):
    planted = Planted().add("main", "ardiff", 10).add("main", "genie", 10)
    planted.model("again", "ardiff", seed=1, repeats="ardiff").add("main", "again", 10)
    (figure,) = training_figures("data", combined(planted), planted.key)
    losses = drawn[0][0]
    assert [line.get_linestyle() for line in losses.lines] == ["-", "-", ":"]
    assert [line.get_color() for line in losses.figure.legends[0].get_lines()] == [
        line.get_color() for line in losses.lines[:2]
    ]
    assert "another seed" in figure.caption


def test_timesteps_that_differ_in_their_walk_have_different_titles(drawn):
    walked = {"noise": Noise(timesteps=[[9, 9], [0, 4], [0, 0]]), "options": {"walk": 0.95}}
    planted = Planted().model("paper", "ardiff").model("fast", "ardiff", **walked)
    planted.model("mirrored", "ardiff", timestep_function={"name": "mirrored"}, **walked)
    list(timestep_figures("data", combined(planted), planted.key))
    assert [axes.get_title().replace("\n", " ") for axes in drawn[0][2:]] == [
        "(c) AR-Diffusion, anchor 2N",
        "(d) AR-Diffusion, anchor 2N, walk 0.95",
        "(e) mirrored, walk 0.95",
    ]


def test_stored_timesteps_and_schedules_are_drawn_without_their_code(drawn):
    noise = Noise(timesteps=[[9, 7, 8], [3, 1, 2], [0, 0, 0]], alpha_bar=[[0, 0.9], [9, 0.2]])
    parts = {"timestep_function": {"name": "mine", "pace": 2}, "noise_schedule": {"name": "own"}}
    planted = Planted().model("old", "ardiff", anchor=3.0).model("genie")
    run = combined(
        planted.model("a", "ardiff", noise=noise, **parts).model("b", "genie", noise=noise, **parts)
    )
    assert (
        len([*timestep_figures("data", run, planted.key), *schedule_figures("data", run, planted.key)]) == 2
    )
    panels, (schedules,) = drawn[0], drawn[-1]
    assert [axes.get_title() for axes in panels] == [
        "(a) Uniform (GENIE)",
        "(b) Autoregressive",
        "(c) AR-Diffusion, anchor 3N",
        "(d) mine (pace: 2)",
    ]
    assert panels[2].lines[-1].get_xydata().tolist() == [[3 * 24, 1999]]
    assert [line.get_ydata().tolist() for line in panels[3].lines] == noise.timesteps
    assert [line.get_xydata().tolist() for line in schedules.lines] == [noise.alpha_bar]
