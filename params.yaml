# The demo: every experiment of the paper, offline, on a synthetic German→English corpus.
# Only AR-Diffusion's training was tuned, on the validation split. The manual's page on settings explains every key.
preset: demo

runtime: {device: auto, processes: 1, checkpoint_seconds: 20}

datasets:
  synthetic:
    corpus: {name: grammar}
    tokenizer: {kind: bpe, vocab_size: 1500, source_length: 32, target_length: 24}
    network:
      width: 64
      heads: 4
      encoder_layers: 2
      decoder_layers: 2
      embedding_size: 32
      dropout: 0.0
      attention_dropout: 0.0
    training:
      steps: 400
      batch_size: 32
      optimizer: muon
      learning_rate: 1.0e-2
      schedule: linear
      warmup_steps: 30
      clip_norm: 1.0
      validation: {every: 100, sources: 50, steps: 5}
    mbr: {utility: bleu}
    scoring: {protocols: [bleu]}

models:
  ardiff: {dataset: synthetic, family: {name: ardiff, recipe: fast, canvas: fitted}, anchor: 2}
  anchor-1: {dataset: synthetic, family: {name: ardiff, recipe: fast, canvas: fitted}, anchor: 1}
  anchor-3: {dataset: synthetic, family: {name: ardiff, recipe: fast, canvas: fitted}, anchor: 3}
  genie: {dataset: synthetic, family: {name: genie, recipe: fast, canvas: fitted}}
  transformer: {dataset: synthetic, family: transformer, training: {learning_rate: 6.0e-3}}
  cmlm: {dataset: synthetic, family: cmlm}
  # On real text it should have a teacher.
  ardiff-plus: {dataset: synthetic, family: ardiff-plus, training: {learning_rate: 6.0e-3}}

experiments:
  main: {kind: main, models: [ardiff, genie], steps: [20], k: [1, 5]}
  order: {kind: compare, models: [genie, ardiff], steps: [20], k: [5]}
  transformer: {kind: main, models: [transformer], samplers: [beam], k: [1, 5]}
  cmlm: {kind: main, models: [cmlm], steps: [10], k: [5]}
  plus: {kind: main, models: [ardiff-plus], steps: [2]}
  few-steps: {kind: steps, models: [ardiff, genie], steps: [2, 3, 20]}
  all-steps: {kind: steps, models: [genie], steps: [all], sources: 20}
  samplers: {kind: samplers, models: [ardiff, genie], samplers: [skip, ddim], steps: [2, 3, 20]}
  candidates: {kind: candidates, models: [ardiff], steps: [20], k: [1, 3, 10, 20], sources: 50}
  anchors: {kind: anchors, models: [ardiff, anchor-*], steps: [20]}
  diversity:
    kind: diversity
    models: [ardiff, genie, transformer]
    samplers: [skip, greedy, beam, diverse-beam, typical, top-k, nucleus]
    k: [10]
    sources: 50
  trajectory: {kind: trajectory, models: [ardiff, genie], steps: [20], sources: 1}
