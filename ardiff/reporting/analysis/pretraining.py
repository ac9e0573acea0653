"""What well-known checkpoints were trained on. A score on such data flatters them."""

import re

from ardiff.results.scores import Results

# By a pattern for its name: the corpora of ours that a checkpoint has seen, and its training data in words.
_KNOWN = {
    r"flan-t5-.*": (
        {"commongen", "xsum", "cnndm"},
        "many tasks, among them CommonGen, XSum and CNN/DailyMail",
    ),
    r"t5-(small|base|large|3b|11b)": ({"cnndm"}, "web text and many tasks, among them CNN/DailyMail and WMT"),
    r"bart-large-cnn|distilbart-cnn-.*|pegasus-cnn_dailymail": ({"cnndm"}, "CNN/DailyMail"),
    r"bart-large-xsum|distilbart-xsum-.*|pegasus-xsum": ({"xsum"}, "XSum"),
}
SEEN = "has seen this data set"


def short_name(checkpoint: str) -> str:
    return re.split(r"[/\\]", checkpoint.rstrip("/\\"))[-1]


def _known(checkpoint: str) -> tuple[set[str], str] | None:
    return next((facts for name, facts in _KNOWN.items() if re.fullmatch(name, short_name(checkpoint))), None)


def has_seen(run: Results, name: str) -> bool | None:
    """Whether a model's checkpoint, or its teacher's, was trained on its data set. None if unknown."""
    model = run.models[name]
    if model.seen is not None:
        return model.seen
    taught = has_seen(run, model.teacher.model) if model.teacher else False
    teachers = model.teacher and run.models[model.teacher.model].checkpoint
    if taught or model.checkpoint is None or model.checkpoint == teachers:
        return taught
    corpus, known = run.datasets[model.dataset].corpus, _known(model.checkpoint)
    return None if known is None or corpus == "files" else corpus in known[0]


def pretraining_notes(run: Results, names: list[str]) -> list[str]:
    """For the checkpoints and the earlier models that these models started from."""
    notes = {}
    for name in names:
        model = run.models[name]
        if model.start:
            notes[model.start] = f"{name} started from {model.start}, whose training is not counted here."
        if checkpoint := model.checkpoint:
            known = _known(checkpoint)
            origin = (
                f"was trained on {known[1]}" if known else "was trained on data that ardiff does not know"
            )
            verdict = {
                True: "It has seen this data set, which raises its scores.",
                False: "This data set was not among them." if known else "It has not seen this data set.",
                None: "If your data comes from there, its scores are too high.",
            }[has_seen(run, name)]
            notes.setdefault(checkpoint, f"The checkpoint {checkpoint} {origin}. {verdict}")
    return list(notes.values())
