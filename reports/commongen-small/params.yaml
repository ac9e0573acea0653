# CommonGen on a laptop: a small network and a trained vocabulary, so not the paper's setting.
# The test split is CommonGen's dev set; validation uses concept sets held out of train.
preset: commongen-small

runtime: {device: auto, processes: 1, checkpoint_seconds: 60}

datasets:
  commongen:
    corpus: {name: commongen}
    tokenizer: {kind: bpe, vocab_size: 4000, source_length: 16, target_length: 24}
    network:
      width: 128
      heads: 4
      encoder_layers: 2
      decoder_layers: 2
      embedding_size: 32
      dropout: 0.0
      attention_dropout: 0.0
    training:
      steps: 1200
      batch_size: 64
      optimizer: muon
      learning_rate: 3.0e-3
      schedule: linear
      warmup_steps: 100
      clip_norm: 1.0
      validation: {every: 400, sources: 300, steps: 5}
    mbr: {utility: bleu}
    scoring: {protocols: [commongen]}

models:
  ardiff: {dataset: commongen, family: ardiff, anchor: 2}
  genie: {dataset: commongen, family: genie}
  transformer: {dataset: commongen, family: transformer, network: {dropout: 0.1}, training: {learning_rate: 5.0e-3, weight_decay: 0.1}}

students:
  ardiff-plus: {dataset: commongen, family: ardiff-plus, teacher: transformer, training: {steps: 900}}
  cmlm: {dataset: commongen, family: cmlm, teacher: transformer, training: {learning_rate: 6.0e-3, weight_decay: 0.1}}

experiments:
  main: {kind: main, models: [ardiff, genie], steps: [20], k: [10]}
  plus: {kind: main, models: [ardiff-plus], steps: [3], k: [1, 10]}
  baselines: {kind: main, models: [transformer, cmlm], steps: [10], k: [5]}
  timesteps: {kind: timesteps, models: [ardiff, genie], steps: [20], k: [10]}
  trajectory: {kind: trajectory, models: [ardiff], steps: [20], sources: 1}
  blanks: {kind: tuning, models: [ardiff-plus], steps: [3], decoding: {blank_penalty: [0, 1.5, 3]}, split: valid}
