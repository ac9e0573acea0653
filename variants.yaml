# Written by the plan stage: what `seeds` and `grid` add to params.yaml. Commit it with dvc.lock.
models: {}
students: {}
trials: {}
