# IWSLT14 on a laptop: a third of the training pairs and a small network, so not the paper's setting. The test set is whole.
# On one core, AR-Diffusion and GENIE train for up to about two hours in each direction, and each other model for three quarters of an hour.
preset: iwslt14-small

runtime: {device: auto, processes: 1, checkpoint_seconds: 60}

datasets:
  iwslt14-de-en:
    corpus: {name: iwslt14-de-en, lowercase: true, part: true, limit: {train: 51679}}
    tokenizer: {kind: bpe, vocab_size: 4000, source_length: 128, target_length: 90}
    network: {width: 128, heads: 4, encoder_layers: 2, decoder_layers: 2, embedding_size: 32, dropout: 0.0, attention_dropout: 0.0}
    training:
      steps: 15200
      batch_size: 64
      optimizer: muon
      learning_rate: 4.0e-3
      weight_decay: 0.02
      schedule: linear
      warmup_steps: 200
      clip_norm: 1.0
      precision: fastest
      validation: {every: 1000, sources: 300, steps: 10}
    mbr: {utility: bleu}
    scoring: {protocols: [iwslt-seqdiffuseq, iwslt-dinoiser], language: en}
  iwslt14-en-de:
    corpus: {name: iwslt14-en-de, lowercase: true, part: true, limit: {train: 51679}}
    tokenizer: {kind: bpe, vocab_size: 4000, source_length: 128, target_length: 90}
    network: {width: 128, heads: 4, encoder_layers: 2, decoder_layers: 2, embedding_size: 32, dropout: 0.0, attention_dropout: 0.0}
    training:
      steps: 13000
      batch_size: 64
      optimizer: muon
      learning_rate: 4.0e-3
      weight_decay: 0.02
      schedule: linear
      warmup_steps: 200
      clip_norm: 1.0
      precision: fastest
      validation: {every: 1000, sources: 300, steps: 10}
    mbr: {utility: bleu}
    scoring: {protocols: [iwslt-dinoiser, iwslt-seqdiffuseq], language: de}

models:
  ardiff: {dataset: iwslt14-de-en, family: {name: ardiff, canvas: fitted}, anchor: 2, decoding: {precision: fastest}}
  genie: {dataset: iwslt14-de-en, family: {name: genie, canvas: fitted}, decoding: {precision: fastest}}
  transformer: {dataset: iwslt14-de-en, family: transformer, network: {dropout: 0.1}, training: {steps: 6500, learning_rate: 5.0e-3, weight_decay: 0.1, validation: {every: 500}}}
  cmlm: {dataset: iwslt14-de-en, family: cmlm, training: {steps: 5800, learning_rate: 6.0e-3, weight_decay: 0.1}}
  cnat: {dataset: iwslt14-de-en, family: cnat, training: {steps: 4500, learning_rate: 6.0e-3, weight_decay: 0.1}}
  diffusion-lm: {dataset: iwslt14-de-en, family: diffusion-lm, training: {steps: 8500, learning_rate: 6.0e-3}}
  seqdiffuseq: {dataset: iwslt14-de-en, family: seqdiffuseq, training: {steps: 3500, learning_rate: 6.0e-3}}
  dinoiser: {dataset: iwslt14-de-en, family: dinoiser, network: {embedding_size: 16}, training: {steps: 6500, learning_rate: 6.0e-3}}
  anchor-1: {dataset: iwslt14-de-en, family: {name: ardiff, canvas: fitted}, anchor: 1, training: {steps: 6000}}
  anchor-2: {dataset: iwslt14-de-en, family: {name: ardiff, canvas: fitted}, anchor: 2, training: {steps: 6000}}
  anchor-3: {dataset: iwslt14-de-en, family: {name: ardiff, canvas: fitted}, anchor: 3, training: {steps: 6000}}
  ardiff-en-de: {dataset: iwslt14-en-de, family: {name: ardiff, canvas: fitted}, anchor: 2}
  genie-en-de: {dataset: iwslt14-en-de, family: {name: genie, canvas: fitted}}
  transformer-en-de: {dataset: iwslt14-en-de, family: transformer, network: {dropout: 0.1}, training: {steps: 6500, learning_rate: 5.0e-3, weight_decay: 0.1, validation: {every: 500}}}

students:
  ardiff-plus: {dataset: iwslt14-de-en, family: ardiff-plus, teacher: transformer, distillation: {beam: 1}, training: {steps: 4000, learning_rate: 3.0e-3, validation: {every: 500, steps: 3}}}

# Do not shorten their training from English to German: after 45 minutes, neither reaches 3 validation BLEU.
# The learning rates are not tuned on this data, and the steps of the models that the published report lacks are estimates.
# Fifty candidates for every test sentence would take longer than the training, so the larger k have a subset.
experiments:
  main: {kind: main, models: [ardiff, genie, ardiff-en-de, genie-en-de, diffusion-lm, seqdiffuseq, dinoiser], steps: [20], k: [1]}
  selected: {kind: main, models: [ardiff, genie, ardiff-en-de, genie-en-de, diffusion-lm, seqdiffuseq, dinoiser], steps: [20], k: [50], sources: 400}
  beam: {kind: main, models: [transformer*], k: [1, 5]}
  plus: {kind: main, models: [ardiff-plus], steps: [2, 6]}
  plus-passes: {kind: tuning, models: [ardiff-plus], steps: [1, 2, 3, 4, 6, 10], split: valid, sources: 1000}
  plus-pools: {kind: tuning, models: [ardiff-plus], steps: [2, 4], k: [5, 10], split: valid, sources: 1000}
  parallel: {kind: main, models: [cmlm, cnat], steps: [10], k: [5]}
  candidates: {kind: candidates, models: [ardiff], steps: [20], k: [1, 5, 10, 20, 50], sources: 400}
  many-candidates: {kind: candidates, models: [ardiff], steps: [20], k: [100, 200, 500], sources: 80}
  anchors: {kind: anchors, models: [anchor-*], steps: [20], k: [10], sources: 400}
  few-steps: {kind: steps, models: [ardiff, genie], steps: [2, 3, 20], k: [10], sources: 400}
  samplers: {kind: samplers, models: [ardiff, genie], samplers: [skip, ddim], steps: [2, 3, 20], k: [1], sources: 400}
  diversity: {kind: diversity, models: [ardiff, genie], steps: [20], k: [10], sources: 400}
  trajectory: {kind: trajectory, models: [ardiff], steps: [20], sources: 1}
