# CommonGen as in the paper's Table 1 and Section 4.2: about 2 hours a model on eight V100s.
# The test split is CommonGen's dev set; validation uses concept sets held out of train.
# The paper gives no settings for the other systems. Ours take the same, with clipping, and have not been tuned at this scale.
preset: commongen

runtime: {device: auto, processes: 1, preview: true}

datasets:
  commongen:
    corpus: {name: commongen}
    tokenizer: {kind: bert-base-uncased, source_length: 128, target_length: 54}
    network: {width: 128, heads: 8, encoder_layers: 6, decoder_layers: 6, embedding_size: 64, dropout: 0.2}
    training:
      steps: 40000
      batch_size: 3072  # 384 × 1 × 8
      compile: true
      learning_rate: 3.0e-4
      schedule: constant
      warmup_steps: 4000
      validation: {every: 1000}
    mbr: {utility: release-bleu}
    scoring: {protocols: [commongen], lowercase: true}  # BERT's tokenizer lower-cases the outputs

models:
  ardiff: {dataset: commongen, family: ardiff, anchor: 2}
  genie: {dataset: commongen, family: genie}
  transformer: {dataset: commongen, family: transformer, training: {clip_norm: 1.0}}
  cmlm: {dataset: commongen, family: cmlm, training: {clip_norm: 1.0}}
  brnn-copynet: {dataset: commongen, family: brnn-copynet, training: {clip_norm: 1.0}}
  trans-copynet: {dataset: commongen, family: trans-copynet, training: {clip_norm: 1.0}}
  meanpooling-copynet: {dataset: commongen, family: meanpooling-copynet, training: {clip_norm: 1.0}}
  levt: {dataset: commongen, family: levt, training: {clip_norm: 1.0}, grid: {decoding.empty_penalty: [0, 1, 1.5, 2, 2.5, 3, 3.5]}}

experiments:
  main: {kind: main, models: [ardiff, genie], steps: [20], k: [50]}
  baselines: {kind: main, models: [transformer, cmlm], steps: [10], k: [5]}
  copynets: {kind: main, models: ["*-copynet"], k: [20]}
  levt: {kind: main, models: [levt], samplers: [edit, constrained], steps: [16]}
