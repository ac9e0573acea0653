# CNN/DailyMail on a laptop. It needs the extra `pretrained`.
# The paper's Table 8 has a BART for XSum. This one is a substitute, and was trained on CNN/DailyMail.
preset: cnndm-small

runtime: {device: auto, processes: 1, checkpoint_seconds: 60}

datasets:
  cnndm:
    corpus: {name: cnndm, part: true, limit: {train: 19700, valid: 1000, test: 1000}}
    tokenizer: {kind: bpe, vocab_size: 8000, source_length: 256, target_length: 64}
    mbr: {utility: rouge}
    scoring: {protocols: [cnndm]}

models:
  bart-large-cnn:
    dataset: cnndm
    family: pretrained
    checkpoint: facebook/bart-large-cnn
    tokenizer: {source_length: 640, target_length: 100}
    training: {steps: 0}
    decoding: {precision: fastest, no_repeat_ngram: 3}

experiments:
  bart: {kind: main, models: [bart-large-cnn], samplers: [greedy, beam], k: [10], sources: 40}
  bart-diversity:
    kind: diversity
    models: [bart-large-cnn]
    samplers: [greedy, beam, diverse-beam, typical, top-k, nucleus]
    k: [10]
    sources: 40
