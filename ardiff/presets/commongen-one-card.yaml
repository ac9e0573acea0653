# The paper's AR-Diffusion on CommonGen at its full shape, without the baselines. See docs/running.md.
# The test split is CommonGen's dev set; validation uses concept sets held out of train.
preset: commongen-one-card

runtime: {device: auto, processes: 1}

datasets:
  commongen:
    corpus: {name: commongen}
    tokenizer: {kind: bert-base-uncased, source_length: 128, target_length: 54}
    network: {width: 128, heads: 8, encoder_layers: 6, decoder_layers: 6, embedding_size: 64, dropout: 0.2}
    training:
      steps: 40000
      batch_size: 3072
      compile: true
      learning_rate: 3.0e-4
      schedule: constant
      warmup_steps: 4000
      validation: {every: 1000, sources: 1000}
    mbr: {utility: release-bleu}
    scoring: {protocols: [commongen], lowercase: true}  # BERT's tokenizer lower-cases the outputs

models:
  ardiff: {dataset: commongen, family: ardiff, anchor: 2}

experiments:
  main: {kind: main, models: [ardiff], steps: [20], k: [1, 10, 50]}
  candidates: {kind: candidates, models: [ardiff], steps: [20], k: [1, 5, 10, 20, 50]}
  few-steps: {kind: steps, models: [ardiff], steps: [2, 3, 20], k: [10]}
  samplers: {kind: samplers, models: [ardiff], samplers: [skip, ddim], steps: [2, 3, 10, 20], k: [10]}
  diversity: {kind: diversity, models: [ardiff], steps: [20], k: [10]}
  trajectory: {kind: trajectory, models: [ardiff], steps: [20], sources: 2}
