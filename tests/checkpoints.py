"""Tiny checkpoints with random weights, saved as the transformers library saves real ones."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

_TEXT = "ein Hund zwei Katzen schlafen im Garten er liest wir sehen heute den alten Mann ja"


def _tokenizer(library, frame, **special):
    """A byte for any character, and a token for each of a few words. The special tokens come last."""
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *(f"Ġ{word}" for word in _TEXT.split())]
    backend = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, [], ignore_merges=True))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    backend.add_special_tokens([*special.values(), *(f"<spare{i}>" for i in range(40))])
    ids = [(token, backend.token_to_id(token)) for token in special.values()]
    backend.post_processor = processors.TemplateProcessing(single=frame, special_tokens=ids)
    return library.PreTrainedTokenizerFast(tokenizer_object=backend, **special)


@functools.cache
def folder(kind="t5"):
    """T5 starts its decoder with padding. BART starts it with the end token, and forces a start token."""
    import transformers as library

    path = Path(tempfile.mkdtemp(prefix=f"tiny-{kind}-"))
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    special = {"pad_token": "<pad>", "eos_token": "</s>", "bos_token": "<s>"}
    words = _tokenizer(library, "$A </s>" if kind == "t5" else "<s> $A </s>", **special)
    shared = {"vocab_size": len(words), "d_model": 32, "pad_token_id": words.pad_token_id}
    shared |= {"eos_token_id": words.eos_token_id}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        if kind == "t5":
            shape = {"d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2}
            config = library.T5Config(**shared, **shape, decoder_start_token_id=words.pad_token_id)
            network = library.T5ForConditionalGeneration(config)
        else:
            sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
            shape = {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()}
            starts = {"bos_token_id": words.bos_token_id, "decoder_start_token_id": words.eos_token_id}
            config = library.BartConfig(
                **shared,
                **shape,
                **starts,
                forced_eos_token_id=None,
                max_position_embeddings=128,
                init_std=0.3,
            )
            network = library.BartForConditionalGeneration(config)
            network.generation_config.forced_bos_token_id = words.bos_token_id
            network.final_logits_bias.normal_()[0, words.eos_token_id] = 3  # so that texts end
    network.save_pretrained(path)
    words.save_pretrained(path)
    return path
