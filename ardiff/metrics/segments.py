"""WMT's SGML and XML. These files are seldom well-formed, so no parser reads them."""

import html
import re
from pathlib import Path

from ardiff.core.errors import UserError
from ardiff.metrics.pairing import Id, TextFile

OPENING = re.compile(r"\s*<(\?xml|!doctype|tmx|(tst|ref|src)set|mteval|dataset|doc|seg)\b", re.IGNORECASE)
_TAG = re.compile(r"<(/?)(doc|seg|src|ref|hyp)\b([^<>]*)>", re.IGNORECASE)


def read_segments(path: Path, content: str, side: str) -> TextFile:
    """`side` is hyp, ref or src, for a file that holds several. A segment that comes twice has two texts."""
    rows: dict[Id, list[str]] = {}
    document, within, seen, all_named = "", side, set[str](), True
    tags = list(_TAG.finditer(content))
    for tag, following in zip(tags, [*tags[1:], None], strict=False):
        closes, name, attributes = tag[1], tag[2].lower(), tag[3]
        if closes:
            continue
        if name == "doc":
            document, seen = _attribute("docid", attributes) or _attribute("id", attributes), set()
            document = document or f"number {len(rows) + 1}"
        elif name != "seg":
            within, seen = name, set()
        elif within == side:
            empty = attributes.endswith("/")
            if not empty and not (following and following[1] and following[2].lower() == "seg"):
                line = content.count("\n", 0, tag.start()) + 1
                raise UserError(f"{path}, line {line}: this SGML <seg> is never closed. Add its </seg>.")
            text = "" if empty or not following else content[tag.end() : following.start()]
            segment = _attribute("id", attributes)
            all_named &= bool(segment) and segment not in seen
            segment = f"#{len(seen)}" if not segment or segment in seen else segment
            seen.add(segment)
            rows.setdefault((document, segment), []).append(_unescaped(" ".join(text.split())))
    if not rows or re.search(r"<tuv\b", content, re.IGNORECASE):
        raise UserError(
            f"{path} is XML that holds {'several languages' if rows else 'no <seg> elements for this side'}. "
            "Write only the texts to score, one per line. If each line is such a text, add --verbatim."
        )
    return TextFile(path, list(rows.values()), list(rows) if all_named else None)


def _unescaped(text: str) -> str:
    if data := re.fullmatch(r"<!\[CDATA\[(.*)\]\]>", text):
        return data[1]
    return re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text)  # a bare & stays


def _attribute(name: str, attributes: str) -> str:
    match = re.search(rf"""\s{name}\s*=\s*("[^"]*"|'[^']*'|[^\s/]+)""", attributes, re.IGNORECASE)
    return match[1].strip("\"'") if match else ""
