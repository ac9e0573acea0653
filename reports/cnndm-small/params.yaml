# CNN/DailyMail on a laptop: BART's decodings, which need the extra `pretrained`, and three small models from scratch.
# The paper's Table 8 has a BART for XSum. This one is a substitute, and was trained on CNN/DailyMail.
preset: cnndm-small

runtime: {device: auto, processes: 1, checkpoint_seconds: 60}

datasets:
  cnndm:
    corpus: {name: cnndm, part: true, limit: {train: 19700, valid: 1000, test: 1000}}
    tokenizer: {kind: bpe, vocab_size: 8000, source_length: 256, target_length: 64}
    mbr: {utility: rouge}
    scoring: {protocols: [cnndm]}
  # The small models read only the start of an article, which is much quicker.
  cnndm-start:
    corpus: {name: cnndm, part: true, limit: {train: 19700, valid: 1000, test: 1000}}
    tokenizer: {kind: bpe, vocab_size: 8000, source_length: 128, target_length: 64}
    network: {width: 128, heads: 4, encoder_layers: 2, decoder_layers: 2, embedding_size: 64, dropout: 0.1, attention_dropout: 0.0}
    training:
      steps: 8200
      batch_size: 32
      optimizer: muon
      learning_rate: 4.0e-3
      weight_decay: 0.1
      schedule: linear
      warmup_steps: 200
      clip_norm: 1.0
      precision: fastest
      validation: {every: 500, sources: 100, steps: 20}
    mbr: {utility: rouge}
    scoring: {protocols: [cnndm]}

models:
  # In the paper's recipe, these two write only commas and common words at this budget.
  ardiff: {dataset: cnndm-start, family: {name: ardiff, recipe: fast, canvas: fitted}, anchor: 2, decoding: {precision: fastest}}
  genie: {dataset: cnndm-start, family: {name: genie, recipe: fast, canvas: fitted}, decoding: {precision: fastest}}
  transformer:
    dataset: cnndm-start
    family: transformer
    training: {steps: 6000, learning_rate: 5.0e-3}
    decoding: {no_repeat_ngram: 3}
  bart-large-cnn:
    dataset: cnndm
    family: pretrained
    checkpoint: facebook/bart-large-cnn
    tokenizer: {source_length: 640, target_length: 100}
    training: {steps: 0}
    decoding: {precision: fastest, no_repeat_ngram: 3}

experiments:
  main: {kind: main, models: [ardiff, genie], steps: [20, 60], k: [1]}
  selected: {kind: main, models: [ardiff, genie], steps: [20], k: [50], sources: 100}
  beam: {kind: main, models: [transformer], k: [1, 5]}
  few-steps: {kind: steps, models: [ardiff, genie], steps: [2, 3, 20], k: [10], sources: 100}
  bart: {kind: main, models: [bart-large-cnn], samplers: [greedy, beam], k: [10], sources: 40}
  bart-diversity:
    kind: diversity
    models: [bart-large-cnn]
    samplers: [greedy, beam, diverse-beam, typical, top-k, nucleus]
    k: [10]
    sources: 40
