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
  iwslt14-en-de:
    corpus: {name: iwslt14-en-de, lowercase: true, part: true, limit: {train: 51679}}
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
    scoring: {protocols: [iwslt-dinoiser, iwslt-seqdiffuseq], language: de}

models:
  # The fast recipe, which the data sets' settings are for
  ardiff-fast: {dataset: iwslt14-de-en, family: {name: ardiff, recipe: fast, canvas: fitted}, anchor: 2, decoding: {precision: fastest}}
  genie-fast: {dataset: iwslt14-de-en, family: {name: genie, recipe: fast, canvas: fitted}, decoding: {precision: fastest}}
  anchor-1: {dataset: iwslt14-de-en, family: {name: ardiff, recipe: fast, canvas: fitted}, anchor: 1, decoding: {precision: fastest}}
  anchor-3: {dataset: iwslt14-de-en, family: {name: ardiff, recipe: fast, canvas: fitted}, anchor: 3, decoding: {precision: fastest}}
  ardiff-en-de: {dataset: iwslt14-en-de, family: {name: ardiff, recipe: fast, canvas: fitted}, anchor: 2, decoding: {precision: fastest}}
  genie-en-de: {dataset: iwslt14-en-de, family: {name: genie, recipe: fast, canvas: fitted}, decoding: {precision: fastest}}
  # The paper's recipe
  ardiff:
    dataset: iwslt14-de-en
    family: {name: ardiff, canvas: fitted}
    anchor: 2
    network: {embedding_size: 32, dropout: 0.0}
    training: {steps: 15200, weight_decay: 0.02}
    decoding: {precision: fastest}
  genie:
    dataset: iwslt14-de-en
    family: {name: genie, canvas: fitted}
    network: {embedding_size: 32, dropout: 0.0}
    training: {steps: 15200, weight_decay: 0.02}
    decoding: {precision: fastest}
  # Other families
  transformer: {dataset: iwslt14-de-en, family: transformer, training: {steps: 6500, learning_rate: 5.0e-3, validation: {every: 500}}}
  transformer-en-de: {dataset: iwslt14-en-de, family: transformer, training: {steps: 6500, learning_rate: 5.0e-3, validation: {every: 500}}}
  cmlm: {dataset: iwslt14-de-en, family: cmlm, network: {dropout: 0.0}, training: {steps: 5800, learning_rate: 6.0e-3, validation: {steps: 10}}}

students:
  ardiff-plus:
    dataset: iwslt14-de-en
    family: ardiff-plus
    teacher: transformer
    distillation: {beam: 1}
    network: {embedding_size: 32, dropout: 0.0}
    training: {steps: 4000, learning_rate: 3.0e-3, weight_decay: 0.02, validation: {every: 500, steps: 3}}

# The learning rates are not tuned on this data.
# Fifty candidates for every test sentence would take longer than the training, so the larger k have a subset.
experiments:
  main: {kind: main, models: [ardiff-fast, genie-fast, ardiff-en-de, genie-en-de, ardiff, genie], steps: [20], k: [1]}
  selected: {kind: main, models: [ardiff-fast, genie-fast, ardiff-en-de, genie-en-de, ardiff, genie], steps: [20], k: [50], sources: 1000}
  more-steps: {kind: main, models: ["*-fast"], steps: [60], k: [1]}
  beam: {kind: main, models: [transformer*], k: [1, 5]}
  plus: {kind: main, models: [ardiff-plus], steps: [2, 6]}
  plus-passes: {kind: tuning, models: [ardiff-plus], steps: [1, 2, 3, 4, 6, 10], split: valid, sources: 1000}
  masked: {kind: main, models: [cmlm], steps: [10], k: [5]}
  candidates: {kind: candidates, models: [ardiff-fast, ardiff], steps: [20], k: [1, 5, 10, 20, 50], sources: 1000}
  anchors: {kind: anchors, models: [anchor-1, ardiff-fast, anchor-3], steps: [20], k: [1]}
  few-steps: {kind: steps, models: ["*-fast", ardiff, genie], steps: [2, 3, 20], k: [10], sources: 1000}
  diversity: {kind: diversity, models: ["*-fast", ardiff, genie], steps: [20], k: [10], sources: 1000}
  trajectory: {kind: trajectory, models: [ardiff-fast, ardiff], steps: [20], sources: 1}
