# Multi30k German→English on a laptop: the paper's recipe, ardiff-plus, the baselines, and the paper's experiments.
# The main models share a network and about the same training time. Settings were chosen on the validation split.
preset: multi30k

runtime: {device: auto, processes: 1, checkpoint_seconds: 60}

datasets:
  multi30k:
    corpus: {name: multi30k, lowercase: true}
    tokenizer: {kind: bpe, vocab_size: 4000, source_length: 64, target_length: 28}
    network:
      width: 128
      heads: 4
      encoder_layers: 2
      decoder_layers: 2
      embedding_size: 32
      dropout: 0.0
      attention_dropout: 0.0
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
  ardiff: {dataset: multi30k, family: ardiff, anchor: 2}
  genie: {dataset: multi30k, family: genie}
  transformer: {dataset: multi30k, family: transformer, network: {dropout: 0.1}, training: {learning_rate: 5.0e-3, weight_decay: 0.1}}
  # A shorter budget, so these are compared only with each other.
  anchor-1: {dataset: multi30k, anchor: 1, training: {steps: 500}}
  anchor-2: {dataset: multi30k, anchor: 2, training: {steps: 500}}
  anchor-3: {dataset: multi30k, anchor: 3, training: {steps: 500}}

students:
  # An update of ardiff-plus takes two passes, so it gets fewer.
  ardiff-plus: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 1800}}
  plus-uniform: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 1800}, recipe: {timesteps: uniform}}
  cmlm: {dataset: multi30k, family: cmlm, teacher: transformer, training: {learning_rate: 6.0e-3, weight_decay: 0.1}}
  # A ninth of ardiff-plus's budget. The first is the whole recipe, and each other changes one thing.
  short: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20}}
  short-uniform: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20}, recipe: {timesteps: uniform}}
  short-paper-loss: {dataset: multi30k, family: ardiff, teacher: transformer, training: {steps: 200, warmup_steps: 20}}
  short-aligned: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20}, recipe: {alignment_free: false}}
  short-full-length: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20}, recipe: {predicted_length: false}}
  short-unscaled: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20}, recipe: {noise_scale: 1}}
  short-no-draft: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20}, recipe: {self_conditioning: false}}
  short-no-mixing: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20}, recipe: {neighbour_mixing: false}}
  short-absolute: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20}, recipe: {relative_positions: false}}
  short-adamw: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20, optimizer: adamw, learning_rate: 2.0e-3}}
  short-references: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20}, distillation: {outputs: false}}
  short-cold: {dataset: multi30k, family: ardiff-plus, teacher: transformer, training: {steps: 200, warmup_steps: 20}, distillation: {weights: false}}

experiments:
  paper: {kind: main, models: [ardiff], steps: [20], k: [1, 10, 50]}
  genie: {kind: main, models: [genie], steps: [20], k: [1, 10]}
  plus: {kind: main, models: [ardiff-plus], steps: [1, 2], k: [1]}
  plus-few: {kind: main, models: [ardiff-plus], steps: [3], k: [3]}
  plus-mbr: {kind: main, models: [ardiff-plus], steps: [5], k: [10]}
  transformer: {kind: main, models: [transformer], k: [1, 5]}
  cmlm: {kind: main, models: [cmlm], steps: [10], k: [5]}
  timesteps: {kind: timesteps, models: [ardiff, genie], steps: [20], k: [10]}
  plus-timesteps: {kind: timesteps, models: [ardiff-plus, plus-uniform, short, short-uniform], steps: [5], k: [1]}
  few-steps: {kind: steps, models: [ardiff, genie], steps: [2, 3, 20], k: [1, 10], sources: 200}
  all-steps: {kind: steps, models: [genie], steps: [all], k: [1], sources: 50}
  samplers: {kind: samplers, models: [ardiff, genie], samplers: [skip, ddim], steps: [2, 3, 5, 10, 20], k: [5], sources: 200}
  candidates: {kind: candidates, models: [ardiff], steps: [20], k: [1, 3, 5, 10, 20, 50]}
  anchors: {kind: anchors, models: [anchor-*], steps: [20], k: [5], sources: 200}
  diversity:
    kind: diversity
    models: [ardiff, genie, transformer]
    samplers: [skip, greedy, beam, diverse-beam, typical, top-k, nucleus]
    k: [10]
    sources: 200
  plus-diversity: {kind: diversity, models: [ardiff-plus], steps: [5], k: [10], sources: 200}
  trajectory: {kind: trajectory, models: [ardiff, ardiff-plus], steps: [20], sources: 1}
  ingredients: {kind: ingredients, models: [short*], steps: [1, 5], split: valid}
  full-noise: {kind: ingredients, models: [short], steps: [1, 5], decoding: {noise_temperature: [1]}, split: valid}
  blanks: {kind: tuning, models: [ardiff-plus], steps: [5], decoding: {blank_penalty: [0, 0.75, 1.5, 2.5]}, split: valid}
  noise: {kind: tuning, models: [ardiff-plus], steps: [5], decoding: {noise_temperature: [0, 0.6, 1]}, split: valid}
  passes: {kind: tuning, models: [ardiff-plus], steps: [1, 2, 3, 10], split: valid}
  pools: {kind: tuning, models: [ardiff-plus], steps: [3], k: [1, 3, 10, 50], split: valid, sources: 500}
