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
  ardiff: {dataset: commongen, family: ardiff, anchor: 2, decoding: {precision: fastest}}
  genie: {dataset: commongen, family: genie, decoding: {precision: fastest}}
  # The ready model `commongen`
  ardiff-fast:
    dataset: commongen
    family: {name: ardiff, recipe: fast, canvas: fitted}
    network: {embedding_size: 64, dropout: 0.2}
    training: {steps: 84000, learning_rate: 4.0e-3, weight_decay: 0.1}
  genie-fast:
    dataset: commongen
    family: {name: genie, recipe: fast, canvas: fitted}
    network: {embedding_size: 64, dropout: 0.2}
    training: {steps: 84000, learning_rate: 4.0e-3, weight_decay: 0.1}
  transformer:
    dataset: commongen
    family: transformer
    network: {dropout: 0.2}
    training: {steps: 11000, learning_rate: 3.0e-3, weight_decay: 0.1, validation: {every: 1000}}
  brnn-copynet: {dataset: commongen, family: brnn-copynet, network: {dropout: 0.2}, training: {steps: 8000, learning_rate: 3.0e-3, weight_decay: 0.1}}
  trans-copynet: {dataset: commongen, family: trans-copynet, network: {dropout: 0.2}, training: {steps: 8000, learning_rate: 3.0e-3, weight_decay: 0.1}}
  meanpooling-copynet: {dataset: commongen, family: meanpooling-copynet, network: {dropout: 0.2}, training: {steps: 8000, learning_rate: 3.0e-3, weight_decay: 0.1}}
  levt:
    dataset: commongen
    family: levt
    training: {steps: 8000, learning_rate: 3.0e-3, weight_decay: 0.1}
    grid: {decoding.empty_penalty: [0, 1, 1.5, 2, 2.5, 3]}
  t5-small:
    dataset: commongen
    family: pretrained
    checkpoint: google-t5/t5-small
    tokenizer: {source_length: 16, target_length: 32}
    training: {steps: 250, optimizer: adamw, learning_rate: 1.0e-3, weight_decay: 0.0, warmup_steps: 10, validation: {every: 125, sources: 200}}

students:
  ardiff-plus: {dataset: commongen, family: ardiff-plus, teacher: transformer, training: {steps: 4800}}
  cmlm: {dataset: commongen, family: cmlm, teacher: transformer, training: {steps: 8000, learning_rate: 3.0e-3, weight_decay: 0.1}}
  block-diffusion:
    dataset: commongen
    family: block-diffusion
    teacher: t5-small
    distillation: {beam: 1, sources: 8000, precision: fastest}
    network: {width: 192}
    training: {steps: 600, batch_size: 32, learning_rate: 3.0e-3, weight_decay: 0.1, warmup_steps: 20, validation: {every: 600, sources: 100}}

experiments:
  main: {kind: main, models: [ardiff, genie, "*-fast"], steps: [20], k: [1, 10, 50]}
  beam: {kind: main, models: [transformer, "*-copynet", t5-small], k: [1, 5]}
  drafts: {kind: main, models: [block-diffusion]}
  plus: {kind: main, models: [ardiff-plus], steps: [3], k: [1, 10]}
  cmlm: {kind: main, models: [cmlm], steps: [10], k: [5]}
  levt: {kind: main, models: [levt], samplers: [edit, constrained], steps: [16]}
  few-steps: {kind: steps, models: [ardiff, genie, "*-fast"], steps: [2, 3, 20], k: [10]}
  samplers: {kind: samplers, models: [ardiff, genie], samplers: [skip, ddim], steps: [2, 3, 20], k: [1]}
  candidates: {kind: candidates, models: [ardiff, ardiff-fast], steps: [20], k: [1, 10, 50]}
  diversity: {kind: diversity, models: [ardiff, genie, "*-fast"], steps: [20], k: [10]}
  temperatures: {kind: diversity, models: [transformer], samplers: [top-k], k: [10], decoding: {temperature: [0.5, 1.0]}}
  trajectory: {kind: trajectory, models: [ardiff-fast, ardiff], steps: [20], sources: 1}
