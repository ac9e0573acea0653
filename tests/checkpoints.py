"""Tiny checkpoints with random weights, saved as the transformers library saves real ones."""

import atexit
import functools
import io
import json
import shutil
import tempfile
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

_TEXT = "ein Hund zwei Katzen schlafen im Garten er liest wir sehen heute den alten Mann ja"


def _tokenizer(library, frame, **special):
    """A byte for any character, and a token for each of a few words. The special tokens come last."""
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *(f"Ġ{word}" for word in _TEXT.split())]
    backend = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, [], ignore_merges=True))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    backend.add_special_tokens([*special.values(), *(f"<extra_id_{i}>" for i in range(40))])
    ids = [(token, backend.token_to_id(token)) for token in special.values()]
    backend.post_processor = processors.TemplateProcessing(single=frame, special_tokens=ids)
    return library.PreTrainedTokenizerFast(tokenizer_object=backend, **special)


_LETTERS = sorted(set(_TEXT + "abcdefghijklmnopqrstuvwxyz0123456789.?/>") - {" "})
_PIECES = ["▁", *_LETTERS, *dict.fromkeys(f"▁{word}" for word in _TEXT.split())]
_FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>"]


def _scored(pieces):
    return [(piece, -1.0) for piece in pieces]


def _lossy_tokenizer(library):
    """Like T5's, it lacks many characters, changes others, and drops the space before an added token."""
    backend = Tokenizer(models.Unigram(_scored(["<pad>", "</s>", "<unk>", *_PIECES]), unk_id=2))
    backend.normalizer, backend.decoder = normalizers.NFKC(), decoders.Metaspace()
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    backend.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    return library.PreTrainedTokenizerFast(tokenizer_object=backend, **special, extra_special_tokens=["<hl>"])


def _sentencepiece_files(path, special, more=()):
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([" ".join(_LETTERS)]), model_writer=model, model_type="char", minloglevel=2
    )
    (path / "pieces.spm").write_bytes(model.getvalue())
    pieces = [*special, "▁", *_LETTERS, *more]
    (path / "pieces.json").write_text(json.dumps({piece: i for i, piece in enumerate(pieces)}))
    return str(path / "pieces.spm"), str(path / "pieces.json")


def _multilingual_tokenizer(library, kind, path):
    if kind == "mbart":
        return library.MBartTokenizer(vocab=_scored([*_FAIRSEQ, *_PIECES]))
    if kind == "mbart50":
        return library.MBart50Tokenizer(vocab=_scored([*_FAIRSEQ[1:], *_PIECES]))
    if kind.startswith("nllb"):
        vocab = {piece: i for i, piece in enumerate([*_FAIRSEQ, "▁", *_LETTERS])}
        codes = ["eng_Latn", "deu_Latn", "fra_Latn"]
        return library.NllbTokenizer(vocab, extra_special_tokens=codes, legacy_behaviour=kind != "nllb")
    if kind == "m2m100":
        pieces, vocab = _sentencepiece_files(path, _FAIRSEQ)
        codes = [
            f"__{code}__" for code in library.models.m2m_100.tokenization_m2m_100.FAIRSEQ_LANGUAGE_CODES[kind]
        ]
        return library.M2M100Tokenizer(vocab, pieces, additional_special_tokens=codes)
    pieces, vocab = _sentencepiece_files(path, ["</s>", "<unk>"], [">>deu<<", ">>fra<<", "<pad>"])
    return library.MarianTokenizer(pieces, pieces, vocab)


def scratch(kind):
    path = Path(tempfile.mkdtemp(prefix=f"tiny-{kind}-"))
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path


def _bart_shape():
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
    shape = {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()}
    return shape | {"max_position_embeddings": 128, "init_std": 0.3}


@functools.cache
def multilingual(kind):
    """mbart, mbart50, nllb, nllb-legacy, m2m100 or marian, each with the library's own class of tokenizer."""
    import transformers as library

    path = scratch(kind)
    words = _multilingual_tokenizer(library, kind, path)
    end, pad = words.eos_token_id, words.pad_token_id
    config = library.AutoConfig.for_model(
        {"mbart": "mbart", "mbart50": "mbart", "marian": "marian"}.get(kind, "m2m_100"),
        **_bart_shape() | {"init_std": 1.0},  # so that every token of a source matters
        vocab_size=len(words),
        d_model=32,
        scale_embedding=False,
        pad_token_id=pad,
        eos_token_id=end,
        decoder_start_token_id={"mbart": None, "marian": pad}.get(kind, end),
        forced_eos_token_id=None,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = library.AutoModelForSeq2SeqLM.from_config(config)
        output = torch.randn(len(words), 32)  # a tied one would only repeat a token
    output[words.all_special_ids] = 0
    network.lm_head.weight = torch.nn.Parameter(output)
    network.save_pretrained(path)
    words.save_pretrained(path)
    return path


@functools.cache
def folder(kind="t5"):
    """T5 starts its decoder with padding. BART starts it with the end token, and forces a start token.

    The kind "untied" is like Flan-T5: its output layer is its own, though its configuration says otherwise.
    """
    import transformers as library

    path = scratch(kind)
    special = {"pad_token": "<pad>", "eos_token": "</s>", "bos_token": "<s>"}
    words = _tokenizer(library, "$A </s>" if kind == "t5" else "<s> $A </s>", **special)
    words = _lossy_tokenizer(library) if kind == "untied" else words
    shared = {"vocab_size": len(words), "d_model": 32, "pad_token_id": words.pad_token_id}
    shared |= {"eos_token_id": words.eos_token_id}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        if kind != "bart":
            shape = {"d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2}
            config = library.T5Config(**shared, **shape, decoder_start_token_id=words.pad_token_id)
            network = library.T5ForConditionalGeneration(config)
            if kind == "untied":
                network.lm_head.weight = torch.nn.Parameter(torch.randn(len(words), 32))
                network.generation_config.suppress_tokens = [words.convert_tokens_to_ids("<hl>")]
        else:
            starts = {"bos_token_id": words.bos_token_id, "decoder_start_token_id": words.eos_token_id}
            config = library.BartConfig(**shared, **_bart_shape(), **starts, forced_eos_token_id=None)
            network = library.BartForConditionalGeneration(config)
            network.generation_config.forced_bos_token_id = words.bos_token_id
            network.final_logits_bias.normal_()[0, words.eos_token_id] = 3  # so that texts end
    network.save_pretrained(path)
    words.save_pretrained(path)
    return path
