# Multi30k German→English: every family under one budget, what each ingredient of our two recipes adds, and whether order matters.
# Only ardiff-plus has a teacher. Most learning rates won a trial of under a minute between 0.003 and 0.008.
# Trials that short favour high rates, so a longer search might do better.
preset: multi30k-systems

runtime: {device: auto, processes: 1, checkpoint_seconds: 60}

datasets:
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

experiments:
  order: {kind: compare, models: [left-to-right, uniform, right-to-left, shuffled, same-mean, padding-slope], steps: [20]}
  noise-alone: {kind: compare, models: [open-left-to-right, open-shuffled, open-same-mean], steps: [20]}
  fast-ingredients: {kind: ingredients, models: [left-to-right, open-left-to-right, fast-*], steps: [20], split: valid}
