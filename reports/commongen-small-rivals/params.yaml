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
  transformer:
    dataset: commongen
    family: transformer
    network: {dropout: 0.2}
    training: {steps: 11000, learning_rate: 3.0e-3, weight_decay: 0.1, validation: {every: 1000}}
  genie: {dataset: commongen, family: genie, decoding: {precision: fastest}}

students:
  ardiff-plus: {dataset: commongen, family: ardiff-plus, teacher: transformer, training: {steps: 4800}}
  cmlm: {dataset: commongen, family: cmlm, teacher: transformer, training: {steps: 8000, learning_rate: 3.0e-3, weight_decay: 0.1}}

experiments:
  beam: {kind: main, models: [transformer], k: [1, 5]}
  plus: {kind: main, models: [ardiff-plus], steps: [3], k: [1, 10]}
  cmlm: {kind: main, models: [cmlm], steps: [10], k: [5]}
  temperatures: {kind: diversity, models: [transformer], samplers: [top-k], k: [10], decoding: {temperature: [0.5, 1.0]}}
  main: {kind: main, models: [genie], steps: [20], k: [1, 10, 50]}
  few-steps: {kind: steps, models: [genie], steps: [2, 3, 20], k: [10]}
  samplers: {kind: samplers, models: [genie], samplers: [skip, ddim], steps: [2, 3, 20], k: [1]}
  diversity: {kind: diversity, models: [genie], steps: [20], k: [10]}
