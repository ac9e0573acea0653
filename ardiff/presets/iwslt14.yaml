# IWSLT14 in both directions, as in the paper's Table 1 and Section 4.2: about 5 hours a model on eight V100s.
# The paper gives no settings for the other systems. Ours take the same, with clipping, and have not been tuned at this scale.
preset: iwslt14

runtime: {device: auto, processes: 1, preview: true}

datasets:
  iwslt14-de-en:
    corpus: {name: iwslt14-de-en, lowercase: true}
    tokenizer: {kind: bpe, vocab_size: 10005, source_length: 256, target_length: 90}
    network: {width: 256, heads: 4, encoder_layers: 6, decoder_layers: 6, embedding_size: 64, dropout: 0.2}
    training:
      steps: 80000  # 160,000 / 2
      batch_size: 3072  # 192 × 2 × 8
      compile: true
      learning_rate: 2.0e-3
      schedule: cosine
      warmup_steps: 4000
      validation: {every: 2000}
    mbr: {utility: release-bleu}
    scoring: {protocols: [iwslt-dinoiser, iwslt-seqdiffuseq], language: en}
  iwslt14-en-de:
    corpus: {name: iwslt14-en-de, lowercase: true}
    tokenizer: {kind: bpe, vocab_size: 10005, source_length: 90, target_length: 90}
    network: {width: 256, heads: 4, encoder_layers: 6, decoder_layers: 6, embedding_size: 64, dropout: 0.2}
    training:
      steps: 60000
      batch_size: 6144  # 768 × 1 × 8
      compile: true
      learning_rate: 1.8e-3
      schedule: cosine
      warmup_steps: 4000
      validation: {every: 2000}
    mbr: {utility: release-bleu}
    scoring: {protocols: [iwslt-dinoiser, iwslt-seqdiffuseq], language: de}

models:
  ardiff: {dataset: iwslt14-de-en, family: ardiff, anchor: 2}
  genie: {dataset: iwslt14-de-en, family: genie}
  transformer: {dataset: iwslt14-de-en, family: transformer, training: {clip_norm: 1.0}}
  cmlm: {dataset: iwslt14-de-en, family: cmlm, training: {clip_norm: 1.0}}
  cnat: {dataset: iwslt14-de-en, family: cnat, training: {clip_norm: 1.0}}
  seqdiffuseq: {dataset: iwslt14-de-en, family: seqdiffuseq, training: {clip_norm: 1.0, ema_decay: 0.9999}}  # its authors' average
  diffusion-lm: {dataset: iwslt14-de-en, family: diffusion-lm, training: {clip_norm: 1.0}}
  dinoiser: {dataset: iwslt14-de-en, family: dinoiser, training: {clip_norm: 1.0}, network: {embedding_size: 16}}
  anchor-1: {dataset: iwslt14-de-en, family: ardiff, anchor: 1}
  anchor-3: {dataset: iwslt14-de-en, family: ardiff, anchor: 3}
  ardiff-en-de: {dataset: iwslt14-en-de, family: ardiff, anchor: 2}
  genie-en-de: {dataset: iwslt14-en-de, family: genie}
  transformer-en-de: {dataset: iwslt14-en-de, family: transformer, training: {clip_norm: 1.0}}
  cmlm-en-de: {dataset: iwslt14-en-de, family: cmlm, training: {clip_norm: 1.0}}
  diffusion-lm-en-de: {dataset: iwslt14-en-de, family: diffusion-lm, training: {clip_norm: 1.0}}
  dinoiser-en-de: {dataset: iwslt14-en-de, family: dinoiser, training: {clip_norm: 1.0}, network: {embedding_size: 16}}

experiments:
  main: {kind: main, models: [ardiff*], steps: [20], k: [1, 50, 500]}
  genie: {kind: main, models: [genie*], steps: [20], k: [50]}
  baselines: {kind: main, models: [transformer*, cmlm*], steps: [10], k: [5]}
  cnat: {kind: main, models: [cnat]}
  seqdiffuseq: {kind: main, models: [seqdiffuseq], steps: [all]}
  other-diffusion: {kind: main, models: [diffusion-lm*, dinoiser*], steps: [20], k: [50]}
  anchors: {kind: anchors, models: [ardiff, anchor-*], steps: [20], k: [50]}
  candidates: {kind: candidates, models: [ardiff], steps: [20], k: [1, 5, 10, 20, 50, 100, 200, 500, 1000]}
