import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from ardiff.core.errors import UserError
from ardiff.core.files import hash_files, read_json, write_json
from ardiff.reading.fetch import fetch_bert_vocabulary
from ardiff.reading.lines import read_lines
from ardiff.tokens.arrays import TokenPairs, write_pairs
from ardiff.tokens.settings import TokenizerSettings
from ardiff.tokens.tokenizer import Tokenizer
from scoring import score
from stages.tokenize import tokenize

TEXTS = ["the dog sees the cat", "der Hund sieht die Katze <pad> </s>"] * 3


@pytest.fixture(scope="module")
def bpe(tmp_path_factory):
    path = tmp_path_factory.mktemp("bpe") / "tokenizer.json"
    Tokenizer.train(TEXTS, 400).save(path)
    return Tokenizer.load(path)


@pytest.fixture
def word_pieces(local_data):
    """A small vocabulary in BERT's form, as the user's local copy."""
    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "sep", *letters, *"<>_[]'.,-$"]
    (local_data / "bert-base-uncased").mkdir()
    (local_data / "bert-base-uncased/vocab.txt").write_text("\n".join(pieces + [f"##{c}" for c in letters]))
    return Tokenizer.load(fetch_bert_vocabulary())


@given(st.text(st.characters(exclude_categories=("Cc", "Cs", "Zl", "Zp"))).map(str.strip))
def test_any_script_round_trips(bpe, text):
    assert bpe.decode(bpe.encode([text], 8192)[0]) == [text]


def test_the_first_word_is_like_any_other(bpe):
    [[first, second]] = bpe.split(["dog dog"])
    assert first == second and bpe.decode([[first, first]]) == ["dog dog"]


@pytest.mark.parametrize("mark", ["<S_SEP>", "<s_sep>"])
def test_the_separator_of_a_summarys_sentences_is_one_token(mark, tmp_path):
    summary = f"it rained . {mark} rivers rose ."
    Tokenizer.train(["an article", summary] * 5, 275).save(tmp_path / "tokenizer.json")
    tokenizer = Tokenizer.load(tmp_path / "tokenizer.json")
    whole, first, second = tokenizer.split([summary, "it rained .", "rivers rose ."])
    separator = whole[len(first)]
    assert whole == [*first, separator, *second]
    assert tokenizer.decode([whole]) == [summary]
    assert separator not in tokenizer.continuations()
    assert tokenizer.vocab_size == 275


def test_long_texts_are_cut_and_counted_and_keep_their_end(bpe):
    rows, cut = bpe.encode(["the dog sees", "the dog", ""], 4)
    assert rows == [rows[1], [bpe.start, *bpe.split(["the dog"])[0], bpe.end], [bpe.start, bpe.end]]
    assert cut == 1


def test_special_tokens_typed_by_a_user_stay_text(bpe, word_pieces):
    for tokenizer, text in ((bpe, "a <pad> </s> <mask>"), (word_pieces, "a [SEP] [PAD]")):
        assert tokenizer.pad == 0 and tokenizer.decode([[tokenizer.end]]) == [""]
        assert tokenizer.decode(tokenizer.split([text]))[0].lower() == text.lower()


def test_specials_are_deleted_wherever_they_stand(bpe):
    [[the, dog]] = bpe.split(["the dog"])
    assert bpe.decode(np.array([[bpe.pad, the, bpe.end, bpe.mask, dog, bpe.start]])) == ["the dog"]


def test_no_token_breaks_a_line(bpe):
    [[word]] = bpe.split(["dog"])
    texts = bpe.decode([[word, token, word] for token in range(bpe.vocab_size)])
    assert {len(text.splitlines()) for text in texts} == {1}


def test_word_pieces_are_joined_back_into_english(word_pieces):
    text = "the u.s. didn't pay $3.50, or 1,000 well-known fees. <S_SEP> it's over."
    assert word_pieces.decode(word_pieces.split([text])) == [text]


def test_a_bpe_saved_as_vocabulary_and_merges_keeps_its_ids(tmp_path):
    theirs = tokenizers.ByteLevelBPETokenizer()
    specials = ["<pad>", "<s>", "</s>", "<unk>", "<mask>"]
    theirs.train_from_iterator(TEXTS, vocab_size=300, special_tokens=specials, show_progress=False)
    theirs.save_model(str(tmp_path))
    ours = Tokenizer.load(tmp_path / "vocab.json")
    assert ours.encode([TEXTS[0]], 64)[0] == [[1, *theirs.encode(TEXTS[0]).ids, 2]]
    assert (ours.unknown, ours.mask) == (3, 4)


def test_a_broken_file_is_named(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(UserError, match=r"tokenizer\.json is not a usable tokenizer"):
        Tokenizer.load(tmp_path / "tokenizer.json")


def test_padding_must_be_token_0(tmp_path):
    (tmp_path / "vocab.json").write_text('{"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "<mask>": 4}')
    (tmp_path / "merges.txt").write_text("")
    with pytest.raises(UserError, match="<pad> must be token 0"):
        Tokenizer.load(tmp_path / "vocab.json")


@pytest.mark.parametrize("top", [9, 70_000])
def test_pairs_come_back_padded_one_for_each_reference(tmp_path, top):
    assert write_pairs(tmp_path, [([1, top], [[3], [4, 5, 6]]), ([7], [[8, 9]])], top + 1) == 3
    write_json(tmp_path / "summary.json", {"format": 1, "vocab_size": top + 1})
    pairs = TokenPairs(tmp_path)
    source, target = pairs.padded([2, 0, 1])
    assert source.tolist() == [[7, 0], [1, top], [1, top]] and source.dtype == np.int64
    assert target.tolist() == [[8, 9, 0], [3, 0, 0], [4, 5, 6]]
    assert (len(pairs), pairs.target_lengths.tolist()) == (3, [1, 3, 2])
    del pairs
    (tmp_path / "tokens.bin").write_bytes((tmp_path / "tokens.bin").read_bytes()[:-4])
    with pytest.raises(UserError, match="damaged"):
        TokenPairs(tmp_path)


def test_the_stage_stores_train_reproducibly_and_learns_from_it_alone(prepared, tmp_path):
    data = prepared(grammar={"train": 300})
    settings = TokenizerSettings(vocab_size=600)
    tokenize(settings, data.folder, tmp_path / "a")
    (data.folder / "test.jsonl").write_text('{"source": "zzz zzz", "references": ["qqq"]}\n' * 300)
    tokenize(settings, data.folder, tmp_path / "b")
    for name in ("tokenizer.json", "tokens.bin"):
        assert hash_files(tmp_path / "a" / name) == hash_files(tmp_path / "b" / name)
    tokenizer = Tokenizer.load(tmp_path / "a/tokenizer.json")
    sources, targets = map(tokenizer.decode, TokenPairs(tmp_path / "a").padded(range(300)))
    assert [(source, [target]) for source, target in zip(sources, targets, strict=True)] == data.train


def test_the_stage_reports_truncation_and_unknown_tokens(prepared, word_pieces, tmp_path, capsys):
    (tmp_path / "a.csv").write_text("src,tgt\na b c,я\nd,e f g\n", encoding="utf-8")
    data = prepared(name="files", **dict.fromkeys(("train", "valid", "test"), str(tmp_path / "a.csv")))
    settings = TokenizerSettings(kind="bert-base-uncased", source_length=4, target_length=5)
    tokenize(settings, data.folder, tmp_path / "out")
    train = read_json(tmp_path / "out/summary.json")["splits"]["train"]
    assert (train["sources_cut"], train["targets_cut"], train["unknown_rate"]) == (
        1,
        0,
        1 / 7,
    )  # of those kept
    assert "1 of 2 sources truncated to 4 tokens" in capsys.readouterr().out


@pytest.mark.slow
def test_cnndm_references_survive_a_trip_through_bert(data_dir):
    bert = Tokenizer.load(fetch_bert_vocabulary())
    assert (bert.vocab_size, bert.pad, bert.start, bert.end) == (30_522, 0, 101, 102)
    references = read_lines(data_dir / "cnndm/sample.tgt.gz")
    returned = bert.decode(bert.encode(references, 512)[0])
    measures = score("cnndm", returned, [[text] for text in references]).measures
    assert min(measures[name].value for name in ("rouge1", "rouge2", "rougeL")) > 99
