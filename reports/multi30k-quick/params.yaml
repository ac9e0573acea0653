# One good German→English model on a laptop: ardiff-plus, and the Transformer that it learns from.
preset: multi30k-quick

runtime: {device: auto, processes: 1, checkpoint_seconds: 60}

datasets:
  multi30k:
    corpus: {name: multi30k, lowercase: true}
    tokenizer: {kind: bpe, vocab_size: 4000, source_length: 64, target_length: 28}
    network: {width: 128, heads: 4, encoder_layers: 2, decoder_layers: 2, dropout: 0.0, attention_dropout: 0.0}
    training:
      steps: 1000
      batch_size: 64
      optimizer: muon
      learning_rate: 3.0e-3
      schedule: linear
      warmup_steps: 50
      clip_norm: 1.0
      validation: {every: 500, sources: 200, steps: 4}
    mbr: {utility: bleu}
    scoring: {protocols: [bleu], lowercase: true}

models:
  transformer: {dataset: multi30k, family: transformer, network: {dropout: 0.1}, training: {learning_rate: 5.0e-3, weight_decay: 0.1}}

students:
  ardiff-plus: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 500}, distillation: {beam: 1}}

experiments:
  main: {kind: main, models: [ardiff-plus], steps: [3], k: [1, 3]}
  teacher: {kind: main, models: [transformer], k: [5]}
  trajectory: {kind: trajectory, models: [ardiff-plus], steps: [5], sources: 2}
