# Does left-to-right noise beat uniform noise whatever the seed? AR-Diffusion and GENIE on Multi30k, three times each.
# The settings are those of the preset multi30k.
preset: multi30k-seeds

runtime: {device: auto, processes: 1, checkpoint_seconds: 60}

datasets:
  multi30k:
    corpus: {name: multi30k, lowercase: true}
    tokenizer: {kind: bpe, vocab_size: 4000, source_length: 64, target_length: 28}
    network: {width: 128, heads: 4, encoder_layers: 2, decoder_layers: 2, embedding_size: 32, dropout: 0.0, attention_dropout: 0.0}
    training:
      steps: 2500
      batch_size: 64
      optimizer: muon
      learning_rate: 3.0e-3
      schedule: linear
      warmup_steps: 100
      clip_norm: 1.0
      validation: {every: 500, sources: 300, steps: 4}
    mbr: {utility: bleu}
    scoring: {protocols: [bleu], lowercase: true}

models:
  ardiff: {dataset: multi30k, family: ardiff, anchor: 2, seeds: 3}
  genie: {dataset: multi30k, family: genie, seeds: 3}

experiments:
  main: {kind: main, models: [ardiff, genie], steps: [20], k: [1, 10]}
