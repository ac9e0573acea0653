# CNN/DailyMail as in the paper's Table 1 and Section 4.2: about 20 hours a model on eight V100s.
# The paper gives no settings for the other systems. Ours take the same, with clipping, and have not been tuned at this scale.
preset: cnndm

runtime: {device: auto, processes: 1, preview: true}

datasets:
  cnndm:
    corpus: {name: cnndm}
    tokenizer: {kind: bert-base-uncased, source_length: 512, target_length: 180}
    network: {width: 512, heads: 8, encoder_layers: 6, decoder_layers: 6, embedding_size: 128, dropout: 0.2}
    training:
      steps: 20000  # 100,000 / 5
      batch_size: 3200  # 80 × 5 × 8
      compile: true
      learning_rate: 8.0e-4
      schedule: cosine
      warmup_steps: 4000
      ema_decay: 0.9995  # the authors' 0.9999, applied five times a step
      validation: {every: 1000}
    mbr: {utility: release-bleu}
    scoring: {protocols: [cnndm], drop_repeats: true}

models:
  ardiff: {dataset: cnndm, family: ardiff, anchor: 2}
  genie: {dataset: cnndm, family: genie}
  transformer: {dataset: cnndm, family: transformer, training: {clip_norm: 1.0}}
  cmlm: {dataset: cnndm, family: cmlm, training: {clip_norm: 1.0}}
  lstm:
    dataset: cnndm
    family: lstm
    training: {clip_norm: 1.0}
    decoding: {no_repeat_ngram: 3, length_penalty: 1.2, min_length: 45, max_length: 110}

experiments:
  main: {kind: main, models: [ardiff], steps: [20], k: [50, 500]}
  genie: {kind: main, models: [genie], steps: [20], k: [50]}
  baselines: {kind: main, models: [transformer, cmlm, lstm], steps: [10], k: [5]}
