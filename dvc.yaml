# plan → prepare → tokenize → train (→ distil → train-student) → decode → rerank → score → report
#
# Only `plan` reads params.yaml and the code. For every other stage it writes a job (the settings that the stage
# uses) and a code list (the files that it imports), so a stage reruns only when its own job, code or data changes.
# Folders persist, or DVC would delete a user's files in them. Each stage removes its own outdated files.
vars:
  # So that `plan` gets to name a misspelt section.
  - {datasets: {}, models: {}, students: {}}
  # More models and students, for `seeds` and `grid`. See ardiff/pipeline/stage_list.py.
  - variants.yaml

stages:
  plan:
    cmd: python -m stages.plan
    deps: [params.yaml, ardiff, stages, parts, data]
    outs:
      - out/plan
      - .elsewhere: {cache: false, persist: true}  # links, through which DVC watches the inputs outside data/
      - variants.yaml: {cache: false, persist: true}

  prepare:
    foreach: ${datasets}
    do:
      cmd: python -m stages.prepare ${key}
      deps:
        - out/plan/prepare/${key}.json
        - out/plan/code/prepare/${key}.json
        - out/plan/inputs/${key}.json
      outs:
        - out/data/${key}: {persist: true}

  tokenize:
    foreach: ${datasets}
    do:
      cmd: python -m stages.tokenize ${key}
      deps:
        - out/plan/tokenize/${key}.json
        - out/plan/code/tokenize/${key}.json
        - out/data/${key}
      outs:
        - out/tokens/${key}: {persist: true}

  # Listed first, so that a grid's trials are done before `train` takes the best of them for the grid's model.
  validate:
    foreach: ${trials}
    do:
      cmd: python -m stages.validate ${key}
      deps:
        - out/plan/validate/${key}.json
        - out/plan/code/validate/${key}.json
        - out/pools/${key}
        - out/data/${item.dataset}
      outs:
        - out/trials/${key}

  # Listed before `train`, so that DVC trains and decodes one model before it starts on the next.
  decode:
    foreach: ${models}
    do: &decode
      cmd:
        - python -m stages.decode ${key}
        - python -m stages.preview
      deps:
        - out/plan/decode/${key}.json
        - out/plan/code/decode/${key}.json
        - out/models/${key}
        - out/data/${item.dataset}
      outs:
        - out/pools/${key}: {persist: true}

  decode-student:
    foreach: ${students}
    do: *decode

  train:
    foreach: ${models}
    do:
      cmd: python -m stages.train ${key}
      deps:
        - out/plan/train/${key}.json
        - out/plan/code/train/${key}.json
        - out/tokens/${item.dataset}/tokenizer.json
        - out/tokens/${item.dataset}/tokens.bin
        - out/tokens/${item.dataset}/spans.npy
        - out/data/${item.dataset}/train.jsonl
        - out/data/${item.dataset}/valid.jsonl
      outs: &trained
        - out/models/${key}: {persist: true}
        - out/training/${key}/summary.json: {persist: true}  # a Slurm job may write it while no DVC waits
      plots: &curves
        - out/training/${key}/loss.json: {x: step, y: loss, title: "${key}: training loss", persist: true}
        - out/training/${key}/validation.json: {x: step, y: valid_bleu, title: "${key}: validation BLEU", persist: true}

  distil:
    foreach: ${students}
    do:
      cmd: python -m stages.distil ${key}
      deps:
        - out/plan/distil/${key}.json
        - out/plan/code/distil/${key}.json
        - out/plan/tokenize/${item.dataset}.json
        - out/models/${item.teacher}
        - out/tokens/${item.dataset}/tokenizer.json
        - out/data/${item.dataset}/train.jsonl
      outs:
        - out/distilled/${key}: {persist: true}

  # The train stage, with the teacher and its outputs among the deps.
  train-student:
    foreach: ${students}
    do:
      cmd: python -m stages.train ${key}
      deps:
        - out/plan/train/${key}.json
        - out/plan/code/train/${key}.json
        - out/tokens/${item.dataset}/tokenizer.json
        - out/distilled/${key}/tokens.bin
        - out/distilled/${key}/spans.npy
        - out/models/${item.teacher}
        - out/data/${item.dataset}/valid.jsonl
      outs: *trained
      plots: *curves

  rerank:
    cmd: python -m stages.rerank
    deps: [out/plan/rerank.json, out/plan/code/rerank.json, out/pools]
    outs:
      - out/outputs: {persist: true}

  score:
    cmd: python -m stages.score
    deps: [out/plan/score.json, out/plan/code/score.json, out/plan/train, out/plan/generate, out/data, out/tokens, out/training, out/pools, out/outputs]
    outs: [out/scores/results.json, out/scores/statistics.npz, out/scores/metrics.json, out/scores/runs.json]
    metrics: [out/scores/main.json]
    plots:
      - out/scores/loss.json: {x: step, y: loss, title: Training loss, template: stages/by-model.json}
      - out/scores/validation.json: {x: step, y: valid_bleu, title: Validation BLEU, template: stages/by-model.json}

  report:
    cmd: python -m stages.report
    deps: [out/plan/report.json, out/plan/code/report.json, out/scores/results.json, out/scores/statistics.npz, out/outputs]
    outs:
      - reports/${preset}: {cache: false, persist: true}
