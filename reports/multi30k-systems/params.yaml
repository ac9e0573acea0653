# Every family on Multi30k German→English, with one size of network and about a quarter of an hour on one core.
# Only ardiff-plus has a teacher. The manual's page on presets says how the learning rates were chosen.
preset: multi30k-systems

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
      learning_rate: 6.0e-3
      weight_decay: 0.1
      schedule: linear
      warmup_steps: 100
      clip_norm: 1.0
      validation: {every: 500, sources: 300, steps: 10}
    mbr: {utility: bleu}
    scoring: {protocols: [bleu], lowercase: true}

models:
  # From left to right
  transformer: {dataset: multi30k, family: transformer, network: {dropout: 0.1}, training: {steps: 3600, learning_rate: 5.0e-3}}
  block-diffusion: {dataset: multi30k, family: block-diffusion, network: {dropout: 0.1}, training: {steps: 3600, learning_rate: 5.0e-3}}
  lstm: {dataset: multi30k, family: lstm, network: {dropout: 0.1}, training: {steps: 6100, learning_rate: 2.0e-2}}
  nat: {dataset: multi30k, family: nat, training: {steps: 3500, learning_rate: 8.0e-3}}
  trans-copynet: {dataset: multi30k, family: trans-copynet, network: {dropout: 0.1}, training: {steps: 3500, learning_rate: 5.0e-3}}
  cnat: {dataset: multi30k, family: cnat, training: {steps: 2150, learning_rate: 8.0e-3}}
  inat: {dataset: multi30k, family: inat, training: {steps: 1450, learning_rate: 8.0e-3}}
  inst: {dataset: multi30k, family: inst, training: {steps: 3950, learning_rate: 8.0e-3}, decoding: {empty_penalty: 2.5}}
  levt: {dataset: multi30k, family: levt, training: {steps: 2300, learning_rate: 8.0e-3}, decoding: {empty_penalty: 2}}
  diffusion-lm: {dataset: multi30k, family: diffusion-lm, training: {steps: 4250, learning_rate: 8.0e-3, weight_decay: 0.0}}
  dinoiser: {dataset: multi30k, family: dinoiser, network: {embedding_size: 16}, training: {steps: 3050, learning_rate: 8.0e-3, weight_decay: 0.0}}
  seqdiffuseq: {dataset: multi30k, family: seqdiffuseq, training: {steps: 2950, learning_rate: 8.0e-3, weight_decay: 0.0}}
  cdcd: {dataset: multi30k, family: cdcd, training: {steps: 2650, learning_rate: 8.0e-3, weight_decay: 0.0}, decoding: {initial_noise: 0.3}}
  brnn-copynet: {dataset: multi30k, family: brnn-copynet, network: {dropout: 0.1}, training: {steps: 4000, learning_rate: 2.0e-2}}
  meanpooling-copynet: {dataset: multi30k, family: meanpooling-copynet, network: {dropout: 0.1}, training: {steps: 6500, learning_rate: 2.0e-2}}

experiments:
  search: {kind: main, models: [transformer, lstm, trans-copynet, brnn-copynet, meanpooling-copynet], k: [1, 5]}
  drafts: {kind: main, models: [block-diffusion], samplers: [checked-drafts, unchecked-drafts, greedy]}
  temperatures: {kind: diversity, models: [transformer], samplers: [nucleus], k: [10], decoding: {temperature: [0.5, 0.8, 1.0]}, sources: 200}
  few-passes: {kind: main, models: [nat, cnat], steps: [2]}
  lengths: {kind: main, models: [cnat, inat], steps: [10], k: [5]}
  refining: {kind: main, models: [inat, inst, levt], steps: [10]}
  slots: {kind: tuning, models: [inst, levt], steps: [10], decoding: {empty_penalty: [0, 1, 2, 2.5, 3, 3.5]}, split: valid}
  diffusion: {kind: main, models: [diffusion-lm, dinoiser, seqdiffuseq, cdcd], steps: [20], k: [1, 10]}
  rounding: {kind: tuning, models: [diffusion-lm, seqdiffuseq], samplers: [skip, ancestral], split: valid, sources: 300}
  diversity: {kind: diversity, models: [diffusion-lm, dinoiser, seqdiffuseq, cdcd], steps: [20], k: [10]}
  starts: {kind: tuning, models: [cdcd], decoding: {initial_noise: [0, 0.3, 0.5, 1]}, split: valid, sources: 300}
