# XSum as in the paper's Table 1 and Section 4.2: about 20 hours a model on eight V100s.
# The paper gives no settings for the other systems. Ours take the same, with clipping, and have not been tuned at this scale.
preset: xsum

runtime: {device: auto, processes: 1, preview: true}

datasets:
  xsum:
    corpus: {name: xsum}
    tokenizer: {kind: bert-base-uncased, source_length: 512, target_length: 50}
    network: {width: 512, heads: 8, encoder_layers: 6, decoder_layers: 6, embedding_size: 128, dropout: 0.2}
    training:
      steps: 26667  # 80,000 / 3
      batch_size: 3072  # 128 × 3 × 8
      compile: true
      learning_rate: 8.0e-4
      schedule: cosine
      warmup_steps: 4000
      ema_decay: 0.9997  # the authors' 0.9999, applied three times a step
      validation: {every: 1000}
    mbr: {utility: release-bleu}
    scoring: {protocols: [xsum]}

models:
  ardiff: {dataset: xsum, family: ardiff, anchor: 2}
  genie: {dataset: xsum, family: genie}
  transformer: {dataset: xsum, family: transformer, training: {clip_norm: 1.0}}
  cmlm: {dataset: xsum, family: cmlm, training: {clip_norm: 1.0}}
  nat: {dataset: xsum, family: nat, training: {clip_norm: 1.0}}
  inat: {dataset: xsum, family: inat, training: {clip_norm: 1.0}}
  inst: {dataset: xsum, family: inst, training: {clip_norm: 1.0}, grid: {decoding.empty_penalty: [0, 1, 1.5, 2, 2.5, 3, 3.5]}}
  levt: {dataset: xsum, family: levt, training: {clip_norm: 1.0}, grid: {decoding.empty_penalty: [0, 1, 1.5, 2, 2.5, 3, 3.5]}}
  lstm: {dataset: xsum, family: lstm, training: {clip_norm: 1.0}, decoding: {no_repeat_ngram: 3}}
  # For Table 8. It needs the extra `pretrained`. Its batch and learning rate are usual ones for fine-tuning.
  bart:
    dataset: xsum
    family: pretrained
    checkpoint: facebook/bart-base
    tokenizer: {source_length: 512, target_length: 64}
    network: {dropout: 0.1}
    training: {steps: 15000, batch_size: 128, learning_rate: 5.0e-5, warmup_steps: 500, clip_norm: 1.0, ema_decay: 0, compile: false}

experiments:
  main: {kind: main, models: [ardiff], steps: [20], k: [50, 500]}
  genie: {kind: main, models: [genie], steps: [20], k: [50]}
  baselines: {kind: main, models: [transformer, cmlm], steps: [10], k: [5]}
  # A grid is judged by its model's first main experiment, so this one comes first.
  ten-rounds: {kind: main, models: [inat, inst, levt], steps: [10]}
  one-round: {kind: main, models: [nat, inat, cmlm, levt], steps: [1]}
  lstm: {kind: main, models: [lstm], k: [4]}
  few-steps: {kind: steps, models: [ardiff, genie], steps: [2, 3, 20], k: [10]}
  all-steps: {kind: steps, models: [ardiff, genie], steps: [all], k: [10], sources: 1000}
  samplers: {kind: samplers, models: [ardiff, genie], samplers: [skip, ddim], steps: [2, 3, 5, 10, 20, 30, 40, 50], k: [5]}
  diversity:
    kind: diversity
    models: [ardiff, genie, transformer, bart]
    samplers: [skip, greedy, beam, diverse-beam, typical, top-k, nucleus]
    k: [10]
  trajectory: {kind: trajectory, models: [ardiff, genie], steps: [20], sources: 5}
