# CommonGen on a laptop: a small network and a trained vocabulary, so not the paper's setting.
# The test split is CommonGen's dev set; validation uses concept sets held out of train.
# On one core, each model of the fast recipe trains for at least two hours. T5-small needs the extra `pretrained`.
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
      steps: 43000
      batch_size: 64
      optimizer: muon
      learning_rate: 2.0e-3
      weight_decay: 0.02
      schedule: linear
      warmup_steps: 200
      clip_norm: 1.0
      precision: fastest
      validation: {every: 2000, sources: 500, steps: 20}
    mbr: {utility: bleu}
    scoring: {protocols: [commongen]}

models:
  # The ready model `commongen`
  ardiff-fast:
    dataset: commongen
    family: {name: ardiff, recipe: fast, canvas: fitted}
    network: {embedding_size: 64, dropout: 0.2}
    training: {steps: 84000, learning_rate: 4.0e-3, weight_decay: 0.1}

experiments:
  main: {kind: main, models: [ardiff-fast], steps: [20], k: [1, 10, 50]}
  few-steps: {kind: steps, models: [ardiff-fast], steps: [2, 3, 20], k: [10]}
  candidates: {kind: candidates, models: [ardiff-fast], steps: [20], k: [1, 10, 50]}
  diversity: {kind: diversity, models: [ardiff-fast], steps: [20], k: [10]}
  trajectory: {kind: trajectory, models: [ardiff-fast], steps: [20], sources: 1}
