import json

import pytest

from ardiff.core.errors import UserError
from ardiff.core.files import hash_files, read_json
from ardiff.corpus.settings import CorpusSettings
from ardiff.corpus.survey import survey
from stages.tokenize import tokenize


@pytest.fixture
def table(tmp_path):
    def write(name, rows):
        path = tmp_path / f"{name}.jsonl"
        path.write_text("".join(json.dumps({"source": a, "target": b}) + "\n" for a, b in rows))
        return str(path)

    return write


def test_blank_rows_are_dropped_and_reported_but_never_from_test(prepared, table, capsys):
    rows = [("A\nb", "X <S_SEP> Y"), (" ", "y"), ("c", ""), ("d", ["", "z"])]
    train, test = table("train", rows), table("test", [*rows, ("new", "w")])
    data = prepared(name="files", train=train, valid=train, test=test, lowercase=True)
    assert data.train == data.valid == [("a b", ["x <S_SEP> y"]), ("d", ["z"])]
    assert data.test == [data.train[0], ("", ["y"]), ("c", [""]), data.train[1], ("new", ["w"])]
    assert data.summary["dropped"]["train"] == {"blank_source": 1, "blank_target": 1}
    assert data.summary["overlap"] == {"valid": 2, "test": 2}
    printed = capsys.readouterr().out
    assert "1 with a blank source, 1 with a blank target" in printed
    assert "test: 5 examples; dropped none; overlap: 2 sources" in printed


def test_held_out_splits_share_no_source_lose_no_row_and_ignore_row_order(prepared, table):
    rows = [(f"{word} {n}", f"{word} {n}") for n in range(100) for word in ("Satz", "satz ")]
    data = prepared(name="files", train=table("train", rows))
    train, valid, test = ({s.split()[1] for s, _ in split} for split in (data.train, data.valid, data.test))
    assert (len(train), len(valid), len(test), len(train | valid | test)) == (90, 5, 5, 100)
    assert data.summary["sizes"] == {"train": 180, "valid": 10, "test": 10}
    assert prepared(name="files", train=table("train", rows[::-1])).test == data.test[::-1]


def test_a_row_per_reference_becomes_one_example_in_valid_and_test(prepared, table, capsys):
    rows = [("a", "x"), ("b", "u"), ("a", "y"), ("", "p"), ("", "q"), ("a", "x"), ("c", "")]
    given = {"name": "files", **dict.fromkeys(["train", "valid", "test"], table("rows", rows))}
    data = prepared(**given)
    assert data.valid == [("a", ["x", "y"]), ("b", ["u"])] and len(data.train) == 4
    assert data.test == [*data.valid, ("", ["p"]), ("", ["q"]), ("c", [""])]
    assert "7 rows became 5 examples" in capsys.readouterr().out
    assert prepared(**given, limit={"test": 1}).test == [("a", ["x", "y"])]
    assert len(prepared(**given, merge_references=False).test) == 7


def test_sources_that_recur_by_chance_stay_apart_unless_asked(prepared, table, capsys):
    rows = [("Danke.", "Thanks."), *((f"s{n}", "t") for n in range(40)), ("Danke.", "Thank you.")]
    given = {"name": "files", **dict.fromkeys(["train", "valid", "test"], table("rows", rows))}
    assert len(prepared(**given).test) == 42
    assert "2 rows share a source" in capsys.readouterr().out
    assert prepared(**given, merge_references=True).test[0] == ("Danke.", ["Thanks.", "Thank you."])


def test_odd_text_is_named_once_though_the_file_is_read_several_times(prepared, table, capsys):
    prepared(name="files", train=table("pieces", [(f"Satz {n}", "sen@@ tence") for n in range(9)]))
    (warning,) = capsys.readouterr().err.splitlines()
    assert "the target column of" in warning and "pieces.jsonl holds the subword mark" in warning


def test_a_name_may_start_with_a_tilde():
    assert CorpusSettings(name="files", train="./~a.csv").paths("train")[0].name == "~a.csv"


def test_a_failure_leaves_the_last_good_splits(prepared, table):
    good = table("good", [("a", "b")])
    folder = prepared(name="files", train=good, valid=good, test=good).folder
    before = hash_files(folder), sorted(folder.iterdir())
    with pytest.raises(UserError, match=r"blank\.jsonl: no train example"):
        other = table("other", [("c", "d")])
        prepared(name="files", train=table("blank", [("a", "")]), valid=other, test=other)
    assert (hash_files(folder), sorted(folder.iterdir())) == before


def test_limit_cuts_each_split(prepared):
    data = prepared(grammar={"train": 30}, limit={"train": 7, "test": 2})
    assert data.summary["sizes"] == {"train": 7, "valid": 200, "test": 2}
    assert data.summary["synthetic"] and not data.summary["complete"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"name": "multi30"}, "Did you mean 'multi30k'"),
        ({"name": "files"}, "'train' is missing"),
        ({"name": "files", "train": 3}, "train: should be a path"),
        ({"name": "xsum", "test": "a.csv"}, "set name: files"),
        ({"name": "files", "train": "~no-such-user/a.csv"}, "train: ~no-such-user/a.csv starts in a home"),
        ({"name": "files", "train": ["a", "b\0"]}, "train: .* NUL"),
        ({"sample": True}, "Use 'limit'"),
        ({"limit": {"tran": 1}}, "Did you mean 'train'"),
    ],
)
def test_impossible_settings(given, message):
    with pytest.raises(UserError, match=message):
        CorpusSettings.parse(given, "params.yaml")


def test_input_files_lists_each_once():
    settings = CorpusSettings(name="files", train=["a.de", "a.en"], valid="b.csv", test="b.csv")
    assert [str(path) for path in settings.input_files()] == ["a.de", "a.en", "b.csv"]


def test_the_surveys_lengths_cover_nearly_all_without_following_an_outlier(prepared, table, tmp_path):
    rows = [(f"Wort {n} " * (1 + n % 9), f"word {n} " * (1 + n % 5)) for n in range(400)]
    given = {"name": "files", "train": table("train", [*rows, ("lang " * 900, "long " * 900)])}
    found = survey(CorpusSettings(**given))
    tokenize(found.tokenizer, prepared(**given).folder, tmp_path / "tokens")
    train = read_json(tmp_path / "tokens/summary.json")["splits"]["train"]
    assert found.pairs == 401 and not found.unspaced_language
    assert max(train["sources_cut"], train["targets_cut"]) <= 0.02 * train["sources"]
    assert found.mean_target_tokens < found.tokenizer.target_length < found.tokenizer.source_length < 60


def test_the_survey_notices_chinese_and_thins_a_large_corpus(table, monkeypatch):
    monkeypatch.setattr("ardiff.corpus.survey._SAMPLE_BYTES", 200)
    found = survey(
        CorpusSettings(name="files", train=table("zh", [(f"s {n}", "我喜欢 AI") for n in range(99)]))
    )
    assert found.unspaced_language == "zh" and found.pairs == 99


def test_the_survey_meets_mistakes_in_any_split(table, tmp_path):
    tiny = table("tiny", [("a", "b"), ("c", "d")])
    with pytest.raises(UserError, match="too few to split"):
        survey(CorpusSettings(name="files", train=tiny))
    with pytest.raises(UserError, match=r"absent\.csv does not exist"):
        survey(CorpusSettings(name="files", train=tiny, valid=tiny, test=str(tmp_path / "absent.csv")))


def test_pairs_whose_source_is_scored_leave_training(prepared, table):
    rows = [(f"Tür {n}", f"door {n}") for n in range(10)]
    scored = {"test": [("tu\u0308r\u00a00", "x"), ("new", "y")], "valid": rows[1:2], "more": rows[2:4]}
    files = {name: table(name, each) for name, each in scored.items()}
    more = {"more": files.pop("more")}
    data = prepared(name="files", train=table("train", [*rows, rows[0]]), tests=more, **files)
    assert data.train == [(source, [target]) for source, target in rows[4:]]
    assert sum(data.summary["dropped"]["train"].values()) == 5 and not any(data.summary["overlap"].values())


def test_training_data_that_is_also_the_validation_file_still_loses_the_test_sources(prepared, table):
    rows = [(f"s{n}", "t") for n in range(5)]
    train = table("train", rows)
    data = prepared(name="files", train=train, valid=train, test=table("test", rows[:2]))
    assert [source for source, _ in data.train] == ["s2", "s3", "s4"]
    assert data.summary["overlap"] == {"valid": 3, "test": 0}
