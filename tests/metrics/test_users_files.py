"""Files as other tools write them give the right score, or a message that names the cause."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer
from typer.testing import CliRunner

from ardiff.cli.app import app
from ardiff.core.errors import UserError

OUTPUTS = ["The baker's van isn't here today.", "We sell salt & pepper, too.", "It rains a lot in June."]
FIRST = ["The baker's van isn't here yet.", "We sell salt & pepper here.", "It rains a lot in May."]
SECOND = ["No van is here today.", "We have pepper, too.", "There is a lot in June."]
ONE, TWO = (sacrebleu.corpus_bleu(OUTPUTS, references).score for references in ([FIRST], [FIRST, SECOND]))
PAIRS = list(zip(FIRST, SECOND, strict=True))


@pytest.fixture
def score(tmp_path, monkeypatch):
    """The metrics, with the signature and the warnings."""
    monkeypatch.chdir(tmp_path)

    def run(outputs, references, options=""):
        """Each side is its lines, or the name of a file."""
        for name, given in {"hyp": outputs, "ref": references}.items():
            if isinstance(given, list):
                Path(name).write_text("\n".join(given) + "\n", encoding="utf-8")
            options += f" --{name} {name if isinstance(given, list) else given}"
        done = CliRunner().invoke(app, f"score --json {options}", catch_exceptions=False)
        content = json.loads(done.stdout)
        return content["metrics"] | {"signature": content["signature"], "warnings": done.stderr}

    return run


def sgml(*systems, order=(0, 1, 2)):
    documents = [
        f'<DOC sysid="{system}" docid="d{row}">\n<seg id=1>{texts[row].replace("&", "&amp;")}\n</seg></DOC>'
        for system, texts in enumerate(systems)
        for row in order
    ]
    return ["<refset>", *documents, "</refset>"]


def numbered(layout, texts, order=(0, 1, 2), first=1):
    return [layout.format(row + first, texts[row]) for row in order]


SEG = '<seg id="{}">{}</seg>'
WMT = ['<dataset><doc id="d">'] + [
    line
    for side, texts in {"src": SECOND, "ref": FIRST, "hyp": OUTPUTS}.items()
    for line in (f"<{side}>", *numbered(SEG, texts), f"</{side}>")
]
LOG = ["INFO | loading model"] + [
    line
    for row in (2, 0, 1)
    for line in (
        f"S-{row}\tQuelle\nT-{row}\t{FIRST[row]}",
        f"H-{row}\t-0.5\tpie@@ ces\nD-{row}\t-0.5\t{OUTPUTS[row]}\nP-{row}\t-0.1 -0.2",
        f"H-{row}\t-0.9\tworse\nD-{row}\t-0.9\tworse",
    )
]


@pytest.mark.parametrize(
    ("outputs", "references", "bleu", "said"),
    [
        (OUTPUTS, [*FIRST, "", ""], ONE, ""),
        (sgml(OUTPUTS), FIRST, ONE, ""),
        (sgml(OUTPUTS), sgml(FIRST, SECOND, order=(2, 0, 1)), TWO, ""),
        (OUTPUTS, [json.dumps({"source": "", "references": pair}) for pair in PAIRS], TWO, ""),
        (OUTPUTS, [json.dumps([{"references": pair} for pair in PAIRS], indent=1)], TWO, ""),
        (OUTPUTS, ["\t".join(pair) for pair in PAIRS], TWO, "each was read as one reference"),
        (OUTPUTS, [" ||| ".join(pair) for pair in PAIRS], TWO, "each was read as one reference"),
        (OUTPUTS, ["\n".join(pair) + "\n" for pair in PAIRS], TWO, "3 groups"),
        (OUTPUTS, [f"{text}\t" for text in FIRST], ONE, ""),
        ([f"H-{row}\t-1e-05\t{OUTPUTS[row]}" for row in (1, 2, 0)], FIRST, ONE, "fairseq"),
        (LOG, LOG, ONE, "D- lines were read"),
        (WMT, WMT, ONE, ""),
        (numbered(SEG, OUTPUTS, (2, 0, 1)), FIRST, ONE, ""),
        (numbered(SEG, OUTPUTS, (2, 0, 1)), numbered(SEG, FIRST, (1, 0, 2)), ONE, ""),
        (numbered("{}\t{}", OUTPUTS, (2, 0, 1)), [FIRST[row] for row in (2, 0, 1)], ONE, ""),
        (numbered("{}\t{}", OUTPUTS, (2, 0, 1), first=0), numbered("{} ||| {}", FIRST), ONE, ""),
        (numbered("s{}\t-0.5\t{}", OUTPUTS), numbered("s{}\t{}", FIRST, (1, 2, 0)), ONE, ""),
        (OUTPUTS, numbered("{}\t{}", FIRST) + numbered("{}\t{}", SECOND), TWO, ""),
        ([f"{name}\t{text}" for name, text in zip("abc", OUTPUTS, strict=True)], FIRST, ONE, ""),
        (numbered("utt_{} {}", OUTPUTS), numbered("utt_{} {}", FIRST, (1, 2, 0)), ONE, ""),
        (["prediction", *OUTPUTS], ["reference", *FIRST], ONE, ""),
        ([json.dumps({row: OUTPUTS[row] for row in (1, 2, 0)})], FIRST, ONE, ""),
        ([f"{text}\t-0.3" for text in OUTPUTS], FIRST, ONE, ""),
        ([text.replace(" ", "\t") for text in OUTPUTS], [t.replace(" ", "\t") for t in FIRST], ONE, ""),
        (["id\tprediction", *numbered("{}\t{}", OUTPUTS)], FIRST, ONE, ""),
        ([json.dumps({"id": 1, "text": text}) for text in OUTPUTS], FIRST, ONE, ""),
        ([json.dumps(OUTPUTS, indent=1)], FIRST, ONE, ""),
        ([json.dumps([{"text": text} for text in OUTPUTS], indent=1)], FIRST, ONE, ""),
    ],
)
def test_layouts_that_are_read(score, outputs, references, bleu, said):
    found = score(outputs, references)
    assert found["bleu"] == pytest.approx(bleu)
    assert said in found["warnings"] and bool(said) == bool(found["warnings"])


@pytest.mark.parametrize(
    ("outputs", "references", "message"),
    [
        ([json.dumps({"name": text}) for text in OUTPUTS], FIRST, "Name that column 'prediction'"),
        ([json.dumps({"pred_a": text, "pred_b": text}) for text in OUTPUTS], FIRST, "'pred_a', 'pred_b'"),
        (["\t".join(pair) for pair in PAIRS], FIRST, "several outputs"),
        (numbered(SEG, OUTPUTS, first=2), numbered(SEG, FIRST), "only hyp has id 4; only ref has id 1"),
        (numbered("{}\t{}", OUTPUTS, (0, 2)), numbered("{}\t{}", FIRST), "only ref has id 2"),
        ([json.dumps({"candidates": [text]}) for text in OUTPUTS], FIRST, "ardiff mbr hyp"),
        (OUTPUTS, [repr(list(pair)) for pair in PAIRS], "ref, line 1"),
        (OUTPUTS, ['{"references": ["a"]}', '{"references": ["b"],}'], "ref, line 2"),
        (["H-0\t-1\ta", "H-2\t-1\tb"], FIRST, "no line H-1"),
        (sgml(OUTPUTS, SECOND), FIRST, "several outputs"),
        (["<doc>", "<seg>a", "</doc>"], FIRST, "hyp, line 2.*never closed"),
        (OUTPUTS, ["<tmx><tuv><seg>a</seg></tuv><tuv><seg>b</seg></tuv>"], "several languages"),
        (OUTPUTS, FIRST + SECOND, "hyp has 3, ref has 6.*repeat --ref"),
    ],
)
def test_layouts_that_are_refused(score, outputs, references, message):
    with pytest.raises(UserError, match=message):
        score(outputs, references)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "semicolons.csv", "xlsx", "jsonl", "json", "parquet"])
def test_tables_give_each_side_its_column(score, suffix):
    def table(name, **columns):
        frame, path = pd.DataFrame(columns), f"{name}.{suffix}"
        if suffix.endswith("sv"):
            frame.to_csv(path, sep={"csv": ",", "tsv": "\t"}.get(suffix, ";"), index=name == "all")
        elif suffix.startswith("json"):
            frame.to_json(path, orient="records", lines=suffix == "jsonl")
        else:
            getattr(frame, {"xlsx": "to_excel", "parquet": "to_parquet"}[suffix])(path, index=False)
        return path

    both = table("all", source=SECOND, target=FIRST, output=OUTPUTS)
    assert score(both, both) == score(OUTPUTS, FIRST)
    assert score(table("ours", my_system=OUTPUTS), FIRST) == score(OUTPUTS, FIRST)
    outputs = ['"Yes," she said; twice.', "", OUTPUTS[2]]
    assert score(table("blank", prediction=outputs), FIRST) == score(outputs, FIRST)
    assert score(table("gap", prediction=[OUTPUTS[0], "", *OUTPUTS[1:]]), FIRST) == score(OUTPUTS, FIRST)
    with pytest.raises(UserError, match="Name that column 'reference'"):
        score(OUTPUTS, table("sources", id=list("abc"), source=SECOND))
    ours = table("ids", id=["c", "b", "a"], generated_text=OUTPUTS[::-1])
    assert score(ours, table("refs", id=list("abc"), ref1=FIRST, ref2=SECOND))["bleu"] == pytest.approx(TWO)


@pytest.mark.parametrize("options", [{"index": False}, {"index": True}, None])
def test_a_csv_file_needs_no_header(score, options):
    if options:
        pd.Series(OUTPUTS[1:] + OUTPUTS[:1]).to_csv("a.csv", header=False, **options)
    else:
        Path("a.csv").write_text("\n".join(OUTPUTS[1:] + OUTPUTS[:1]))
    found = score("a.csv", FIRST[1:] + FIRST[:1])
    assert (found["bleu"], found["warnings"]) == (pytest.approx(ONE), "")


@pytest.mark.parametrize(
    "layout", ["{}\t{}", "{}. {}", "{} {}", "[{}] {}", "{}: {}", "{},{}", "doc7-{:03} {}"]
)
def test_numbers_that_count_the_lines_are_ids(score, layout):
    plain = score(OUTPUTS, FIRST)
    expected = plain | {"signature": f"{plain['signature']} cleaned:ids"}
    assert score(numbered(layout, OUTPUTS), FIRST) == score(OUTPUTS, numbered(layout, FIRST)) == expected


@pytest.mark.parametrize(
    ("outputs", "references"),
    [
        (numbered("{}. {}", OUTPUTS), numbered("{}. {}", FIRST)),
        (numbered("{} saw this: {}", OUTPUTS, first=2019), numbered("In {} {}", FIRST, first=2019)),
        (["3 dogs ran home.", "12 cats sat on it.", "7 birds flew off."], FIRST),
        (["1 cup of milk", "2 eggs", "3 ripe pears"], ["One cup of milk", "Two eggs", "Three ripe pears"]),
        (["1", "2", "3"], ["one of them is here", "two", "three"]),
    ],
)
def test_a_texts_own_number_stays(score, outputs, references):
    found = score(outputs, references)
    assert found["chrf"] == pytest.approx(sacrebleu.corpus_chrf(outputs, [references]).score)
    assert "cleaned" not in found["signature"]


@pytest.mark.parametrize("layout", ['{{"text": "{1}"}}', "{}\t<pad> {} x@@ y &amp; .</s>"])
def test_verbatim_is_sacrebleu_on_the_lines(score, layout):
    found = score(outputs := numbered(layout, OUTPUTS), FIRST, "--verbatim")
    assert found["bleu"] == pytest.approx(sacrebleu.corpus_bleu(outputs, [FIRST]).score)
    assert found["signature"] == score(OUTPUTS, FIRST)["signature"]


def test_each_file_of_references_is_cleaned_as_it_needs(score):
    Path("more").write_text("\n".join(f"▁{text.replace(' ', ' ▁')} </s>" for text in SECOND), "utf-8")
    found = score(OUTPUTS, FIRST, "--ref more")
    assert found["bleu"] == pytest.approx(TWO) and found["signature"].endswith(
        " cleaned:special-tokens,subwords"
    )


def test_commongens_rows_need_their_sources(score, monkeypatch):
    monkeypatch.setenv("PATH", "")  # METEOR's Java takes seconds to start
    Path("src").write_text("a\nb\nc\n" * 2)
    with pytest.raises(UserError, match="Add --source"):
        score(OUTPUTS * 2, FIRST + SECOND, "--protocol commongen")
    by_row = score(OUTPUTS * 2, FIRST + SECOND, "--protocol commongen --source src")
    assert by_row["bleu4"] == score(OUTPUTS, list(map("\t".join, PAIRS)), "--protocol commongen")["bleu4"]


def test_pools_are_compared_without_their_padding(score):
    pool = ["a b c d", "e", "a b c e", "g", "h"]
    for name, texts in {
        "plain": pool,
        "padded": [text + " <pad>" * (7 - len(text)) for text in pool],
    }.items():
        Path(name).write_text(json.dumps({"candidates": texts}))

    def run(command):
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    assert (
        run("mbr padded").replace(" <pad>", "")
        == run("mbr plain")
        != run("mbr padded --verbatim").replace(" <pad>", "")
    )
    plain, padded = (run(f"score --protocol self-bleu --hyp {name}") for name in ("plain", "padded"))
    assert padded == f"{plain.rstrip()} cleaned:special-tokens\n"


@pytest.mark.parametrize(
    ("outputs", "options", "said"),
    [
        ([f"<b>{text}</b>" for text in OUTPUTS], "", "markup"),
        ([text.lower() for text in OUTPUTS], "", "--lowercase"),
        ([text.lower() for text in OUTPUTS], "--lowercase", ""),
        ([text.replace("'", "’") for text in OUTPUTS], "", "curly apostrophes"),
        ([text.replace("'", "&apos;") for text in OUTPUTS], "--protocol iwslt-seqdiffuseq", "&apos;"),
        ([text.replace("'", "&apos;") for text in OUTPUTS], "--protocol iwslt-dinoiser", ""),
        (OUTPUTS, "--lang ja", "the outputs' language"),
        (OUTPUTS, "--lang ja-en", ""),
    ],
)
def test_a_difference_that_a_reader_would_see_gets_one_warning(score, outputs, options, said):
    warnings = score(outputs, FIRST, options)["warnings"]
    assert said in warnings and warnings.count("\n") == bool(said)


def test_texts_too_short_for_bleu_point_to_chrf(score):
    found = score(["yes", "not now"], ["yes", "not now"])
    assert (found["bleu"], found["chrf"]) == (0, 100) and "chrF" in found["warnings"]


@pytest.mark.parametrize(
    ("output", "reference", "tokenizer", "right", "wrong"),
    [
        (
            "外面正在下大雨，带上伞。",
            "外面正在下小雨，带上伞。",
            "zh",
            ["zh-CN", "zho_Hans", "cmn"],
            ["en", "yue"],
        ),
        ("外は雨が降っています。", "外は雪が降っています。", "char", ["ja", "jpn_Jpan"], ["en", "jp"]),
        ("วันนี้ฝนตกหนักมาก", "เมื่อวานฝนตกหนักมาก", "char", ["tha_Thai"], ["de"]),
        ("བཀྲ་ཤིས་བདེ་ལེགས།", "བཀྲ་ཤིས་ཤོག", "char", ["bo", "bod"], ["dz"]),
    ],
)
def test_scripts_without_spaces_whatever_the_code(score, output, reference, tokenizer, right, wrong):
    expected = sacrebleu.corpus_bleu([output], [[reference]], tokenize=tokenizer).score
    for code in right + wrong:
        found = score([output], [reference], f"--lang {code}")
        assert found["bleu"] == pytest.approx(expected) and f"tok:{tokenizer}" in found["signature"]
        assert bool(found["warnings"]) == (code in wrong)


def test_a_choice_of_words_or_of_chinese_is_kept_but_questioned(score):
    words = score(["外面 正在 下 大雨"], ["外面 正在 下 小雨"])
    assert "tok:13a" in words["signature"] and "--lang zh" in words["warnings"]
    assert "--lang ja" in score(["雨が降っています"], ["雪が降っています"], "--lang zh")["warnings"]


@pytest.mark.parametrize(
    "layout",
    [
        "{} <S_SEP> {}",
        "<t> {} </t> <t> {} </t>",
        "<s> {} </s> <s> {} </s>",
        "{}<n>{}",
        "{}<q>{}",
        "{} [X_SEP] {}",
        r"{}\n{}",
        "{} {}",
    ],
)
def test_summaries_score_alike_however_their_sentences_are_marked(score, layout):
    output = ["the fair opens on friday .", "rain closed the park ."]
    reference = ["the park was closed by rain .", "a fair opens on friday ."]
    expected = RougeScorer(["rouge1", "rouge2", "rougeLsum"]).score("\n".join(reference), "\n".join(output))
    found = score([layout.format(*output)], [layout.format(*reference)], "--protocol cnndm")
    assert list(found.values())[:3] == pytest.approx([100 * row.fmeasure for row in expected.values()])
    unmarked = layout == "{} {}"
    assert bool(found["warnings"]) == ("sentences:by-punctuation" in found["signature"]) == unmarked


def test_a_protocols_own_settings_from_the_command_line(score):
    assert score(["children"], ["child"], "--protocol xsum")["rouge1"] == 100
    assert score(["children"], ["child"], "--protocol xsum --set stemmer=rouge-score")["rouge1"] == 0
    with pytest.raises(UserError, match=r"stemmer.*Did you mean 'perl'"):
        score(["a"], ["a"], "--protocol xsum --set stemmer=pearl")


def test_damaged_files_are_scored_or_refused(score):
    generator, outcomes = random.Random(0), set()
    split = [json.dumps({"source": "a", "references": pair}) for pair in PAIRS]
    files = [OUTPUTS, LOG, sgml(FIRST), split, [json.dumps(FIRST, indent=1)], list(map("\t".join, PAIRS))]
    pieces = ["", "\n", "\t", "<", ">", '"', "[", "{}", "null", "\\ud800", "&#xD800;", "<seg/>", "9" * 5000]

    def damaged():
        text = "\n".join(generator.choice(files))
        start = generator.randrange(len(text))
        return [text[:start] + generator.choice(pieces) + text[start + generator.choice([0, 1, 9, 999]) :]]

    for _ in range(120):
        try:
            assert 0 <= score(*generator.sample([damaged(), FIRST], 2))["chrf"] <= 100
            outcomes.add("scored")
        except UserError:
            outcomes.add("refused")
    assert outcomes == {"scored", "refused"}
