# What the releases after the first added: a user's own family, and a model on a pretrained checkpoint.
preset: released

runtime: {device: cpu, checkpoint_seconds: 300}

datasets:
  toy:
    corpus: {name: grammar, grammar: {train: 600, valid: 10, test: 12}}
    tokenizer: {vocab_size: 400, source_length: 32, target_length: 24}
    network: {width: 16, heads: 2, encoder_layers: 1, decoder_layers: 1, embedding_size: 8, dropout: 0.1}
    training:
      steps: 200
      batch_size: 16
      optimizer: muon
      learning_rate: 0.02
      clip_norm: 1.0
      ema_decay: 0.9
      validation: {every: 190, sources: 5, steps: 3}

models:
  ardiff: {dataset: toy, anchor: 3}
  dropped: {dataset: toy, family: {name: word-dropout, rate: 0.2}}
  t5:
    dataset: toy
    family: pretrained
    checkpoint: data/t5
    tokenizer: {source_length: 32, target_length: 24}
    training: {steps: 60}

experiments:
  main: {models: ["*"], steps: [4], k: [3]}
