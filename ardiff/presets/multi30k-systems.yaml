# Every family on Multi30k German→English, with one size of network and about a quarter of an hour on one core.
# Only ardiff-plus has a teacher. Most learning rates won a trial of under a minute between 0.003 and 0.008.
# Trials that short favour high rates, so a longer search might do better.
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
  lstm: {dataset: multi30k, family: lstm, network: {dropout: 0.1}, training: {steps: 6100, learning_rate: 2.0e-2}}
  brnn-copynet: {dataset: multi30k, family: brnn-copynet, network: {dropout: 0.1}, training: {steps: 4000, learning_rate: 2.0e-2}}
  trans-copynet: {dataset: multi30k, family: trans-copynet, network: {dropout: 0.1}, training: {steps: 3500, learning_rate: 5.0e-3}}
  meanpooling-copynet: {dataset: multi30k, family: meanpooling-copynet, network: {dropout: 0.1}, training: {steps: 6500, learning_rate: 2.0e-2}}
  block-diffusion: {dataset: multi30k, family: block-diffusion, network: {dropout: 0.1}, training: {steps: 3600, learning_rate: 5.0e-3}}
  # Diffusion
  ardiff: {dataset: multi30k, family: ardiff, training: {learning_rate: 3.0e-3, weight_decay: 0.0}}
  genie: {dataset: multi30k, family: genie, training: {learning_rate: 3.0e-3, weight_decay: 0.0}}
  diffusion-lm: {dataset: multi30k, family: diffusion-lm, training: {steps: 4250, learning_rate: 8.0e-3, weight_decay: 0.0}}
  seqdiffuseq: {dataset: multi30k, family: seqdiffuseq, training: {steps: 2950, learning_rate: 8.0e-3, weight_decay: 0.0}}
  dinoiser: {dataset: multi30k, family: dinoiser, network: {embedding_size: 16}, training: {steps: 3050, learning_rate: 8.0e-3, weight_decay: 0.0}}
  cdcd: {dataset: multi30k, family: cdcd, training: {steps: 2650, learning_rate: 8.0e-3, weight_decay: 0.0}, decoding: {initial_noise: 0.3}}
  # Parallel and editing
  da-transformer: {dataset: multi30k, family: da-transformer, training: {steps: 1600}, decoding: {path_search: viterbi}}
  nat: {dataset: multi30k, family: nat, training: {steps: 3500, learning_rate: 8.0e-3}}
  cnat: {dataset: multi30k, family: cnat, training: {steps: 2150, learning_rate: 8.0e-3}}
  inat: {dataset: multi30k, family: inat, training: {steps: 1450, learning_rate: 8.0e-3}}
  cmlm: {dataset: multi30k, family: cmlm, training: {steps: 2900}}
  inst: {dataset: multi30k, family: inst, training: {steps: 3950, learning_rate: 8.0e-3}, decoding: {empty_penalty: 2.5}}
  levt: {dataset: multi30k, family: levt, training: {steps: 2300, learning_rate: 8.0e-3}, decoding: {empty_penalty: 2}}

students:
  ardiff-plus: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 1800, learning_rate: 3.0e-3, weight_decay: 0.0}}

experiments:
  search: {kind: main, models: [transformer, lstm, "*-copynet"], k: [1, 5]}
  diffusion: {kind: main, models: [ardiff, genie, diffusion-lm, seqdiffuseq, dinoiser, cdcd], steps: [20], k: [1, 10]}
  drafts: {kind: main, models: [block-diffusion], samplers: [checked-drafts, unchecked-drafts, greedy]}
  few-passes: {kind: main, models: [da-transformer, nat, cnat, ardiff-plus], steps: [2]}
  lengths: {kind: main, models: [cnat, inat], steps: [10], k: [5]}
  refining: {kind: main, models: [inat, inst, levt], steps: [10]}
  masked: {kind: main, models: [cmlm], samplers: [mask-predict, mdlm, rdm], steps: [10], k: [5]}
  slots: {kind: tuning, models: [inst, levt], steps: [10], decoding: {empty_penalty: [0, 1, 2, 2.5, 3, 3.5]}, split: valid}
  starts: {kind: tuning, models: [cdcd], decoding: {initial_noise: [0, 0.3, 0.5, 1]}, split: valid, sources: 300}
  rounding: {kind: tuning, models: [diffusion-lm, seqdiffuseq], samplers: [skip, ancestral], split: valid, sources: 300}
  temperatures: {kind: diversity, models: [transformer], samplers: [nucleus], k: [10], decoding: {temperature: [0.5, 0.8, 1.0]}, sources: 200}
  diversity: {kind: diversity, models: [ardiff, genie, diffusion-lm, seqdiffuseq, dinoiser, cdcd], steps: [20], k: [10]}
