"""Parallel text: a file of sources, then files of references, as plain lines or as SGML segments."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.reading.cells import cell_text, make_example
from ardiff.reading.examples import Example
from ardiff.reading.lines import iter_aligned, read_document, read_lines

# These files are seldom well-formed XML, so no parser reads them.
_TAG = re.compile(r"<(srcset|refset|tstset|doc|/?seg)(\s[^<>]*+)?>", re.IGNORECASE)
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});")

_Segments = dict[tuple[str, str, int], list[str]]  # by document and id, each translator's text


def read_parallel(paths: Sequence[Path], sgml: Sequence[bool]) -> Iterator[Example]:
    """`sgml` says which of the files hold <seg> elements."""
    if not any(sgml):
        for source, *references in iter_aligned(*paths):
            yield make_example(source, references)
        return
    sides = [_segments(path) if marked else _lines(path) for path, marked in zip(paths, sgml, strict=True)]
    if len(set(map(len, sides))) > 1:
        sizes = ", ".join(f"{path} has {len(side)}" for path, side in zip(paths, sides, strict=True))
        raise UserError(f"unequal segment counts: {sizes}. Give the files of one test set.")
    if any(len(texts) > 1 for texts in sides[0].values()):
        raise UserError(f"{paths[0]} holds several texts per segment. Give the file of sources first.")
    for path, side, marked in zip(paths[1:], sides[1:], sgml[1:], strict=True):
        if sgml[0] and marked:
            _check_ids(paths[0], sides[0], path, side)
    # Files may order their documents differently, so ids pair the segments wherever they agree.
    ordered = [
        [side[key] for key in (sides[0] if side.keys() == sides[0].keys() else side)] for side in sides
    ]
    for (source,), *others in zip(*ordered, strict=True):
        yield make_example(source, [text for texts in others for text in texts])


def _check_ids(source_path: Path, sources: _Segments, path: Path, references: _Segments) -> None:
    """Pairing by order is safe only where no id or document's name speaks against it."""
    if sources.keys() == references.keys():
        return
    for mine, theirs in zip(sources, references, strict=True):
        if any(one and other and one != other for one, other in zip(mine[:2], theirs[:2], strict=True)):
            document, identifier, _ = next(key for key in sources if key not in references)
            raise UserError(
                f"{path} has no segment {identifier!r} of the document {document!r}, as {source_path} does. "
                "Give the files of one test set."
            )


def read_segments(path: Path) -> list[str]:
    """The sources of an SGML file."""
    return [text.strip() for texts in _segments(path).values() for text in texts]


def _lines(path: Path) -> _Segments:
    lines = read_lines(path)
    while lines and not lines[-1].strip():
        lines.pop()
    return {("", "", number): [line] for number, line in enumerate(lines)}


def _segments(path: Path) -> _Segments:
    text = read_document(path)
    segments: _Segments = {}
    seen: Counter[tuple[int, str, str, str]] = Counter()
    sets, document, translator = 0, "", ""
    opening: re.Match[str] | None = None
    for tag in _TAG.finditer(text):
        name = tag[1].lower()
        if opening and name != "/seg":
            break
        if name == "doc":
            document, translator = _attribute(tag, "docid"), _attribute(tag, "sysid")
        elif name == "seg" and not tag[0].endswith("/>"):
            opening = tag
        elif name == "seg" or opening:
            content = text[opening.end() : tag.start()] if opening else ""
            identifier, opening = _attribute(opening or tag, "id"), None
            # An id that recurs is another reference only under another translator or set.
            seen[key := (sets, translator, document, identifier)] += 1
            content = _ENTITY.sub(lambda entity: html.unescape(entity[0]), content)
            texts = segments.setdefault((document, identifier, seen[key]), [])
            texts.append(cell_text(content, "seg", str(path)))
        elif name != "/seg":
            sets += 1
    if opening:
        line = text.count("\n", 0, opening.start()) + 1
        raise UserError(
            f"{path}, line {line}: this <seg> is never closed. Add </seg>, or copy the file again."
        )
    return segments


def _attribute(tag: re.Match[str], name: str) -> str:
    found = re.search(rf"""\s{name}\s*=\s*("[^"]*"|'[^']*'|[^\s/]+)""", tag[2] or "", re.IGNORECASE)
    return found[1].strip("\"'") if found else ""
