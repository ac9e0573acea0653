# Proposed by `ardiff init` from your data. Change anything, then run `dvc repro`.
# `ardiff check` finds mistakes and estimates the time and the memory.
preset: own-data

runtime: {device: auto, processes: 1, checkpoint_seconds: 60}

datasets:
  own:
    corpus: {}
    tokenizer: {}
    network:
      width: 128
      heads: 4
      encoder_layers: 2
      decoder_layers: 2
      embedding_size: 32
      dropout: 0.0
      attention_dropout: 0.0
    training:
      steps: 1000
      batch_size: 64
      optimizer: muon
      learning_rate: 4.0e-3
      schedule: linear
      warmup_steps: 50
      clip_norm: 1.0
      validation: {every: 100, sources: 200, steps: 5}
    mbr: {utility: bleu}
    scoring: {protocols: [bleu, rouge]}

models:
  transformer: {dataset: own, family: transformer, network: {dropout: 0.1}, training: {weight_decay: 0.1}}
  # ardiff: {dataset: own, family: ardiff}  # the paper's recipe

students:
  ardiff-plus: {dataset: own, family: ardiff-plus, teacher: transformer}

experiments:
  main: {kind: main, models: ["ardiff*"], steps: [5], k: [10, 1]}
  teacher: {kind: main, models: [transformer], k: [4]}
  trajectory: {kind: trajectory, models: ["ardiff*"], steps: [5], sources: 3}
