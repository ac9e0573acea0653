"""Tiny networks with random weights for fluency and BERTScore, saved as real ones are."""

import functools

import torch
from tokenizers import pre_tokenizers

from checkpoints import scratch


@functools.cache
def judge(kind, window=400):
    """The folder of a gpt2 or of a roberta. Each byte of a text is a token."""
    import transformers as library

    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"] if kind == "roberta" else ["<|endoftext|>"]
    vocab = {piece: i for i, piece in enumerate([*special, *sorted(pre_tokenizers.ByteLevel.alphabet())])}
    shape = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "initializer_range": 0.3}
    if kind == "roberta":
        words = library.RobertaTokenizer(vocab, [], model_max_length=window)
        network, shape = library.AutoModelForMaskedLM, shape | {"intermediate_size": 32}
    else:
        words = library.GPT2Tokenizer(vocab, [])
        network, shape = library.AutoModelForCausalLM, shape | {"bos_token_id": 0, "eos_token_id": 0}
    positions = window + 2 * (kind == "roberta")
    config = library.AutoConfig.for_model(
        kind, vocab_size=len(vocab), max_position_embeddings=positions, **shape
    )
    path = scratch(kind)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network.from_config(config).save_pretrained(path)
    words.save_pretrained(path)
    return str(path)


def entry(protocol):
    """Any protocol as params.yaml would give it, with a tiny network if it needs one."""
    if protocol == "fluency":
        return {"name": protocol, "model": judge("gpt2")}
    return {"name": protocol} | ({"model": judge("roberta"), "layer": 2} if protocol == "bertscore" else {})
