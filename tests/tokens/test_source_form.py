"""A source reads the same in every form that the training data gives no meaning."""

import itertools
import json
import unicodedata

import pytest

import tiny
from ardiff.corpus.prepare import prepare
from ardiff.corpus.settings import CorpusSettings
from ardiff.decoding.generator import Generator
from ardiff.reading.examples import Example
from ardiff.tokens.arrays import TokenPairs
from ardiff.tokens.settings import TokenizerSettings
from ardiff.tokens.source_form import SourceForm
from ardiff.tokens.tokenizer import Tokenizer
from stages.tokenize import tokenize

PLAIN = "Die schöne Tür ist zu"
CLEAN = [Example(f"{PLAIN} {n}", [f"door {n}"]) for n in range(200)]
SPACES = [chr(code) for code in range(0x3001) if unicodedata.category(chr(code)) == "Zs"]
FORMS = [
    unicodedata.normalize("NFD", PLAIN),
    *(
        PLAIN.replace(" ", space)
        for space in [*SPACES, "\t", "   ", " \t\u00a0", "\r\n", "\u200b ", " \ufeff "]
    ),
    *(PLAIN.replace("ö", f"ö{unseen}") for unseen in "\xad\u200b\u2060\u200e\u202a"),
    f"\u200b {PLAIN}\u3000",
]


@pytest.mark.parametrize("dirty_rows", [0, 3, 200])
def test_every_form_reads_as_the_plain_one_however_dirty_the_training_file(dirty_rows):
    for text in FORMS:
        dirty = [Example(f"{text} {n}".replace(f" {n}", str(n)), [f"door {n}"]) for n in range(dirty_rows)]
        form = SourceForm.learned([*dirty, *CLEAN[dirty_rows:]])
        if dirty_rows < 200 or "\t" not in text or " " not in text:  # else the tabs part every row's fields
            assert form.plain(text) == PLAIN, ascii(text)


@pytest.mark.parametrize(
    ("first", "second"),
    [("a b", "a\u00a0b"), ("a b", "a\tb"), ("a b", "a  b"), ("é", "e\u0301"), ("us", "US")],
)
def test_a_difference_that_changes_a_target_is_kept_and_no_other(first, second):
    lower = [Example(each.source.lower(), each.references) for each in CLEAN]
    form = SourceForm.learned([*lower, Example(first, ["one"]), Example(second, ["other"])])
    assert (form.plain(first), form.plain(second)) == (first, second)
    assert form.plain("x\u2009y\u200b") == "x y"


@pytest.mark.parametrize(
    ("source", "target"),
    [("name {}\tage 3", "{} is 3"), ("if {}:    go", "if {}:    stop"), ("می\u200cروم {}", "{}")],
)
def test_fields_indents_and_joiners_are_kept(source, target):
    form = SourceForm.learned([Example(source.format(n), [target.format(n)]) for n in range(50)])
    assert form.plain(source) == source


@pytest.mark.parametrize("recase", [str.lower, str.upper, str])
def test_a_source_takes_the_only_case_of_the_training_sources(recase):
    examples = [Example(f"{recase(each.source)} <S_SEP>", each.references) for each in CLEAN]
    form = SourceForm.learned([*examples, Example("One Stray", ["row"])])
    assert form.plain(f"{PLAIN} <S_SEP>") == f"{recase(PLAIN)} <S_SEP>"


@pytest.mark.parametrize("usual", ["schöne Tür", "scho\u0308ne Tu\u0308r", "schöne\u00a0Tür"])
def test_a_model_of_unknown_training_keeps_what_its_vocabulary_has_learned(usual):
    tokenizer = Tokenizer.train([usual] * 20, 300)
    architecture = tiny.architecture()
    assert (
        architecture.encode(tokenizer, [usual, f"\u200b{usual}"])[0] == tokenizer.encode([usual] * 2, 48)[0]
    )
    if usual == "schöne Tür":
        assert architecture.encode(tokenizer, ["scho\u0308ne\u00a0Tür"]) == tokenizer.encode([usual], 48)


def test_a_long_dialogue_loses_its_oldest_turns_in_training_and_in_generate(tmp_path):
    past, questions = "we spoke of this and that " * 9, [f"where is room {n}" for n in range(30)]
    turns = ([("user", past), ("user", each), ("assistant", "here")] for each in questions)
    rows = ({"messages": [{"role": role, "content": text} for role, text in each]} for each in turns)
    (file := tmp_path / "talk.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    prepare(CorpusSettings(name="files", train=str(file)), tmp_path / "data")
    tokenize(TokenizerSettings(vocab_size=300, source_length=16), tmp_path / "data", tmp_path / "tokens")
    words, pairs = Tokenizer.load(tmp_path / "tokens/tokenizer.json"), TokenPairs(tmp_path / "tokens")
    trained_on = words.decode(pairs.padded(range(len(pairs)))[0])
    assert len({text[text.index("where") :] for text in trained_on} & set(questions)) == len(pairs)

    form = SourceForm(**json.loads((tmp_path / "tokens/summary.json").read_text())["source_form"])
    model = tiny.sensitive(tiny.model("transformer", words.vocab_size))
    model.architecture = model.architecture.model_copy(update={"source_form": form, "source_length": 16})
    generate = Generator(model, words).generate
    ask = [
        f"{opening} {past}{question}" for opening in ("hello", "good day") for question in ("why", "room 7")
    ]
    first, second, *others = generate(ask)
    assert first != second and others == [first, second]


def test_words_are_sorted_only_where_every_training_source_has_them_in_order():
    def form(sources):
        return SourceForm.learned(Example(source, ["text"]) for source in sources)

    sets = [" ".join(words) for words in itertools.combinations("abcdefghijk", 3)]
    numbers = [" ".join(words) for words in itertools.combinations("0123456789", 3)]
    assert form(sets).plain(" Throw  dog catch") == "catch dog throw"
    for sources in ([*sets, "b a c"], sets[:20], numbers):
        assert form(sources).plain("throw dog 9 10") == "throw dog 9 10"
