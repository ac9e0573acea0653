# Multi30k German→English: every family under one budget, what each ingredient of our two recipes adds, and whether order matters.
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
  # The same data with a smaller budget, for the many variants of the fast recipe
  multi30k-variants:
    corpus: {name: multi30k, lowercase: true}
    tokenizer: {kind: bpe, vocab_size: 4000, source_length: 64, target_length: 28}
    network: {width: 128, heads: 4, encoder_layers: 2, decoder_layers: 2, embedding_size: 64, dropout: 0.0, attention_dropout: 0.0}
    training:
      steps: 800
      batch_size: 64
      optimizer: muon
      learning_rate: 6.0e-3
      weight_decay: 0.1
      schedule: linear
      warmup_steps: 100
      clip_norm: 1.0
      validation: {every: 400, sources: 200, steps: 10}
    mbr: {utility: bleu}
    scoring: {protocols: [bleu], lowercase: true}

models:
  # From left to right
  transformer: {dataset: multi30k, family: transformer, network: {dropout: 0.1}, training: {learning_rate: 5.0e-3}}
  lstm: {dataset: multi30k, family: lstm, network: {dropout: 0.1}, training: {learning_rate: 2.0e-2}}
  brnn-copynet: {dataset: multi30k, family: brnn-copynet, network: {dropout: 0.1}, training: {learning_rate: 2.0e-2}}
  trans-copynet: {dataset: multi30k, family: trans-copynet, network: {dropout: 0.1}, training: {learning_rate: 5.0e-3}}
  meanpooling-copynet: {dataset: multi30k, family: meanpooling-copynet, network: {dropout: 0.1}, training: {learning_rate: 2.0e-2}}
  block-diffusion: {dataset: multi30k, family: block-diffusion, network: {dropout: 0.1}, training: {learning_rate: 5.0e-3}}
  # Diffusion
  ardiff: {dataset: multi30k, family: ardiff, training: {learning_rate: 3.0e-3, weight_decay: 0.0}}
  genie: {dataset: multi30k, family: genie, training: {learning_rate: 3.0e-3, weight_decay: 0.0}}
  ardiff-fast: {dataset: multi30k, family: ardiff, recipe: fast, network: {embedding_size: 64}}
  genie-fast: {dataset: multi30k, family: genie, recipe: fast, network: {embedding_size: 64}}
  diffusion-lm: {dataset: multi30k, family: diffusion-lm, training: {learning_rate: 8.0e-3, weight_decay: 0.0}}
  seqdiffuseq: {dataset: multi30k, family: seqdiffuseq, training: {learning_rate: 8.0e-3, weight_decay: 0.0}}
  dinoiser: {dataset: multi30k, family: dinoiser, network: {embedding_size: 16}, training: {learning_rate: 8.0e-3, weight_decay: 0.0}}
  cdcd: {dataset: multi30k, family: cdcd, training: {learning_rate: 8.0e-3, weight_decay: 0.0}, decoding: {initial_noise: 0.3}}
  # Parallel and editing
  da-transformer: {dataset: multi30k, family: da-transformer, decoding: {path_search: viterbi}}
  nat: {dataset: multi30k, family: nat, training: {learning_rate: 8.0e-3}}
  cnat: {dataset: multi30k, family: cnat, training: {learning_rate: 8.0e-3}}
  inat: {dataset: multi30k, family: inat, training: {learning_rate: 8.0e-3}}
  cmlm: {dataset: multi30k, family: cmlm}
  inst: {dataset: multi30k, family: inst, training: {learning_rate: 8.0e-3}, decoding: {empty_penalty: 2.5}}
  levt: {dataset: multi30k, family: levt, training: {learning_rate: 8.0e-3}, decoding: {empty_penalty: 2}}

  # The order of the timesteps. In the fast recipe, it also decides which positions can read which.
  left-to-right: {dataset: multi30k-variants, recipe: fast, seeds: 3}
  uniform: {dataset: multi30k-variants, recipe: fast, timestep_function: uniform, seeds: 3}
  right-to-left: {dataset: multi30k-variants, recipe: fast, timestep_function: right-to-left, seeds: 3}
  shuffled: {dataset: multi30k-variants, recipe: fast, timestep_function: shuffled, seeds: 3}
  same-mean: {dataset: multi30k-variants, recipe: fast, timestep_function: same-mean, seeds: 3}
  padding-slope: {dataset: multi30k-variants, recipe: fast, timestep_function: padding-slope, seeds: 3}
  # Here all positions read each other and the timesteps are the paper's, so only the noise differs.
  open-left-to-right: {dataset: multi30k-variants, family: {name: ardiff, recipe: fast, context: all, walk: 0}, seeds: 3}
  open-shuffled: {dataset: multi30k-variants, family: {name: ardiff, recipe: fast, context: all, walk: 0}, timestep_function: shuffled, seeds: 3}
  open-same-mean: {dataset: multi30k-variants, family: {name: ardiff, recipe: fast, context: all, walk: 0}, timestep_function: same-mean, seeds: 3}
  # The fast recipe's other ingredients
  fast-no-walk: {dataset: multi30k-variants, family: {name: ardiff, recipe: fast, walk: 0}}
  fast-unscaled: {dataset: multi30k-variants, family: {name: ardiff, recipe: fast, noise_scale: 1}}
  fast-no-mixing: {dataset: multi30k-variants, family: {name: ardiff, recipe: fast, neighbour_mixing: false}}
  fast-with-draft: {dataset: multi30k-variants, family: {name: ardiff, recipe: fast, self_conditioning: true}}
  fast-paper-loss: {dataset: multi30k-variants, family: {name: ardiff, recipe: fast, loss: embeddings, context: all, walk: 0}, training: {learning_rate: 3.0e-3, weight_decay: 0.0}}

students:
  ardiff-plus: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {learning_rate: 3.0e-3, weight_decay: 0.0}}
  # Its ingredients, in short runs. The first is the whole recipe, and each other changes one thing.
  # short-aligned also keeps to fp32, as it did in the published report.
  short: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, learning_rate: 3.0e-3, weight_decay: 0.0}}
  short-uniform: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, learning_rate: 3.0e-3, weight_decay: 0.0}, timestep_function: uniform}
  short-aligned: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, learning_rate: 3.0e-3, weight_decay: 0.0, precision: fp32}, recipe: {alignment_free: false}}
  short-full-length: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, learning_rate: 3.0e-3, weight_decay: 0.0}, recipe: {predicted_length: false}}
  short-unscaled: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, learning_rate: 3.0e-3, weight_decay: 0.0}, recipe: {noise_scale: 1}}
  short-no-draft: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, learning_rate: 3.0e-3, weight_decay: 0.0}, recipe: {self_conditioning: false}}
  short-no-mixing: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, learning_rate: 3.0e-3, weight_decay: 0.0}, recipe: {neighbour_mixing: false}}
  short-absolute: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, learning_rate: 3.0e-3, weight_decay: 0.0}, recipe: {relative_positions: false}}
  short-references: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, learning_rate: 3.0e-3, weight_decay: 0.0}, distillation: {outputs: false}}
  short-cold: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, learning_rate: 3.0e-3, weight_decay: 0.0}, distillation: {weights: false}}

experiments:
  search: {kind: main, models: [transformer, lstm, "*-copynet"], k: [1, 5]}
  diffusion: {kind: main, models: [ardiff, genie, "*-fast", diffusion-lm, seqdiffuseq, dinoiser, cdcd], steps: [20], k: [1, 10]}
  drafts: {kind: main, models: [block-diffusion]}
  few-passes: {kind: main, models: [da-transformer, nat, cnat, ardiff-plus], steps: [2]}
  lengths: {kind: main, models: [cnat, inat], steps: [10], k: [5]}
  refining: {kind: main, models: [inat, inst, levt], steps: [10]}
  masked: {kind: main, models: [cmlm], samplers: [mask-predict, mdlm, rdm], steps: [10], k: [5]}
  few-steps: {kind: steps, models: [ardiff, genie, "*-fast"], steps: [2, 3, 20], k: [10], sources: 200}
  diversity: {kind: diversity, models: [ardiff, genie, "*-fast", diffusion-lm, seqdiffuseq, dinoiser, cdcd], steps: [20], k: [10]}
  order: {kind: compare, models: [left-to-right, uniform, right-to-left, shuffled, same-mean, padding-slope], steps: [20]}
  noise-alone: {kind: compare, models: [open-left-to-right, open-shuffled, open-same-mean], steps: [20]}
  fast-ingredients: {kind: ingredients, models: [left-to-right, open-left-to-right, fast-*], steps: [20], split: valid}
  plus-ingredients: {kind: ingredients, models: [short*], steps: [1, 5], split: valid}
  slots: {kind: tuning, models: [inst, levt], steps: [10], decoding: {empty_penalty: [0, 1, 2, 2.5, 3]}, split: valid}
  starts: {kind: tuning, models: [cdcd], decoding: {initial_noise: [0, 0.3, 0.5, 1]}, split: valid, sources: 300}
  passes: {kind: tuning, models: [ardiff-plus], steps: [1, 2, 3, 10], split: valid}
