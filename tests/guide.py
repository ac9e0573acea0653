"""The examples of docs/extending.md, as a reader would copy them."""

from pathlib import Path

from markdown_it import MarkdownIt
from ruamel.yaml import YAML

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "extending.md").read_text("utf-8")


def blocks(language, page=PAGE):
    return [token.content for token in MarkdownIt().parse(page) if token.info == language]


# Each example's first line is a comment that names its file.
FILES = {code.partition("\n")[0].removeprefix("# "): code for code in blocks("python")}
SETTINGS = [YAML(typ="safe").load(text) for text in blocks("yaml")]


def write(folder, files):
    for name, code in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code, "utf-8")


def add(params, lines):
    """Put an example's lines into the sections that params.yaml already has."""
    for section, entries in lines.items():
        for name, entry in entries.items():
            params[section][name] = {**params[section].get(name, {}), **entry}
