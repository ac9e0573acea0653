# IWSLT14 on a laptop: a third of the training pairs and a small network, so not the paper's setting. The test set is whole.
# On one core, a model of the paper's recipe trains for up to two hours, one of the fast recipe for at least one, and each other for less.
preset: iwslt14-small

runtime: {device: auto, processes: 1, checkpoint_seconds: 60}

datasets:
  iwslt14-de-en:
    corpus: {name: iwslt14-de-en, lowercase: true, part: true, limit: {train: 51679}}
    tokenizer: {kind: bpe, vocab_size: 4000, source_length: 128, target_length: 90}
    network: {width: 128, heads: 4, encoder_layers: 2, decoder_layers: 2, embedding_size: 64, dropout: 0.1, attention_dropout: 0.0}
    training:
      steps: 20000
      batch_size: 64
      optimizer: muon
      learning_rate: 4.0e-3
      weight_decay: 0.1
      schedule: linear
      warmup_steps: 200
      clip_norm: 1.0
      precision: fastest
      validation: {every: 1000, sources: 300, steps: 20}
    mbr: {utility: bleu}
    scoring: {protocols: [iwslt-seqdiffuseq, iwslt-dinoiser], language: en}

models:
  # The fast recipe, which the data sets' settings are for
  ardiff-fast: {dataset: iwslt14-de-en, family: {name: ardiff, recipe: fast, canvas: fitted}, anchor: 2, decoding: {precision: fastest}}

# The learning rates are not tuned on this data.
# Fifty candidates for every test sentence would take longer than the training, so the larger k have a subset.
experiments:
  main: {kind: main, models: [ardiff-fast], steps: [20], k: [1]}
  selected: {kind: main, models: [ardiff-fast], steps: [20], k: [50], sources: 1000}
  more-steps: {kind: main, models: [ardiff-fast], steps: [60], k: [1]}
  candidates: {kind: candidates, models: [ardiff-fast], steps: [20], k: [1, 5, 10, 20, 50], sources: 1000}
  anchors: {kind: anchors, models: [ardiff-fast], steps: [20], k: [1]}
  few-steps: {kind: steps, models: [ardiff-fast], steps: [2, 3, 20], k: [10], sources: 1000}
  diversity: {kind: diversity, models: [ardiff-fast], steps: [20], k: [10], sources: 1000}
  trajectory: {kind: trajectory, models: [ardiff-fast], steps: [20], sources: 1}
