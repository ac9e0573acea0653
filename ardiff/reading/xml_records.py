"""The XML formats that hold both sides of a translation: TMX, XLIFF and WMT's test sets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from ardiff.core.errors import UserError
from ardiff.core.limits import MAX_LINE_CHARACTERS
from ardiff.reading.lines import iter_chunks
from ardiff.reading.notices import warn_once
from ardiff.reading.records import Records

_UNITS = {"tmx": ("tu",), "xliff": ("trans-unit", "unit"), "dataset": ("doc",)}  # by the root's name
_FORMATTING = ("bpt", "ept", "it")  # these hold the original file's codes around a text, such as for bold
_PLACEHOLDERS = ("x", "ph", "ut")  # these stand for a part of the sentence, such as a name
_UNTRANSLATED = ("new", "needs-translation", "initial")
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_CHUNK = 65_536
_LONGEST_UNIT = 4 * MAX_LINE_CHARACTERS
_DEEPEST = 100

_Pairs = set[tuple[str, str]]  # of languages


def xml_records(path: Path, sources_only: bool) -> Records:
    """With `sources_only`, the texts that have no translation yet are wanted too."""
    languages: dict[str, None] = {}  # those met so far, the source first
    pairs: _Pairs = set()
    number = translated = untranslated = 0
    for number, (unit, inherited) in enumerate(_units(path, languages), 1):
        where = f"{path}, <{unit.tag}> number {number}"
        if unit.tag == "tu":
            yield where, _tmx_record(unit, languages, sources_only)
        elif unit.tag == "doc":
            yield from _wmt_records(path, unit, where, pairs, sources_only)
        else:
            for record, is_translated in _xliff_records(unit, inherited):
                if is_translated and "target-language" in inherited and not sources_only:
                    _add_pair(pairs, inherited.get("source-language"), inherited["target-language"], where)
                translated, untranslated = translated + is_translated, untranslated + (not is_translated)
                if is_translated or sources_only:
                    yield where, record
    if not number:
        raise _unknown(path)
    if untranslated and not sources_only:
        if not translated:
            raise UserError(
                f"{path}: none of its {untranslated:,} units is translated. If they are, set their state "
                "to 'translated'."
            )
        warn_once(
            f"{path}: leaving out {untranslated:,} of {translated + untranslated:,} units as not translated."
        )


def _units(path: Path, languages: dict[str, None]) -> Iterator[tuple[Element, dict[str, str]]]:
    """Each element that holds examples, with its own attributes and those of the elements around it.

    It leaves the tree once read, so a large file streams.
    """
    parser: Any = XMLPullParser(["start", "end"])
    opened: list[Element] = []
    room = _LONGEST_UNIT
    try:
        for index, chunk in enumerate(iter_chunks(path, _CHUNK)):
            if "<!ENTITY" in chunk:
                raise UserError(f"{path} defines XML entities. Expand them first, with `xmllint --noent`.")
            parser.feed(chunk if index else chunk.lstrip())
            for event, element in parser.read_events():
                if event == "start":
                    element.tag = element.tag.rpartition("}")[2]
                    opened.append(element)
                    if opened[0].tag not in _UNITS or len(opened) > _DEEPEST:
                        raise _unknown(path)
                    if element.tag == "header" and element.get("srclang", "*all*") != "*all*":
                        languages[element.get("srclang").lower()] = None
                    continue
                opened.pop()
                if opened and element.tag in _UNITS[opened[0].tag]:
                    yield element, {k: v for each in (*opened, element) for k, v in each.attrib.items()}
                    opened[-1].remove(element)
                    room = _LONGEST_UNIT
            if (room := room - len(chunk)) < 0:
                raise UserError(
                    f"{path} holds an entry longer than {_LONGEST_UNIT:,} characters. Shorten it."
                )
        parser.close()
    except ParseError as error:
        raise UserError(f"{path} is broken XML ({error}). Mend that line, or copy the file again.") from None


def _xliff_records(unit: Element, attributes: dict[str, str]) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each pair of a unit, and whether it is translated. In XLIFF 2, each segment is one."""
    originals = {data.get("id"): _text(data) for data in unit.iterfind("originalData/data")}
    for segment in unit.findall("segment") or [unit]:
        # A target may give a placeholder's id alone, so the first spelling serves for both sides.
        codes: dict[str, str] = {}
        for code in list(segment.iter()):
            if code.tag in _PLACEHOLDERS and (spelt := originals.get(code.get("dataRef", "")) or _code(code)):
                code[:], code.text = [], spelt
                codes.setdefault(code.get("id", ""), spelt)
            elif code.tag in _PLACEHOLDERS:
                code.text = codes.get(code.get("id", ""))
        source, target = (_text(segment.find(side)) for side in ("source", "target"))
        state = next(
            (each.get("state", "") for each in segment.iterfind("target[@state]")), segment.get("state", "")
        )
        is_stand_in = state in _UNTRANSLATED or (state.startswith("needs-") and target == source)
        is_translated = bool(target.strip()) and not is_stand_in and attributes.get("translate") != "no"
        yield {"id": unit.get("id"), "source": source, "target": target}, is_translated


def _tmx_record(unit: Element, languages: dict[str, None], sources_only: bool) -> dict[str, Any]:
    texts: dict[str, list[str]] = {}
    for variant in unit.iter("tuv"):
        language = (variant.get(_LANGUAGE) or variant.get("lang") or "").lower()
        texts.setdefault(language, []).append(_text(variant.find("seg")))
    for declared in [name for name in languages if name not in texts]:  # the header's de, for a unit's de-DE
        if len(languages) == 1 and (full := [name for name in texts if name.startswith(f"{declared}-")]):
            languages[full[0]] = languages.pop(declared)
    languages.update(dict.fromkeys(texts))
    if len(languages) < 2 and not sources_only:
        return {"translation": None}
    found = {language: texts.get(language, [""]) for language in languages}
    # A tuple marks alternatives, where a list might be sentences.
    return {"translation": {name: each[0] if len(each) == 1 else (*each,) for name, each in found.items()}}


def _wmt_records(path: Path, doc: Element, where: str, pairs: _Pairs, sources_only: bool) -> Records:
    source, references = doc.find("src"), doc.findall("ref")
    if source is None:
        raise _unknown(path)
    if not references and not sources_only:
        warn_once(f"{path}: skipping the documents that have no <ref>. Add their references to keep them.")
        return
    for reference in references:
        _add_pair(pairs, source.get("lang"), reference.get("lang"), where)
    by_id = [{seg.get("id"): _text(seg) for seg in reference.iter("seg")} for reference in references]
    for seg in source.iter("seg"):
        yield where, {"source": _text(seg), "references": [texts.get(seg.get("id")) for texts in by_id]}


def _add_pair(pairs: _Pairs, source: str | None, target: str | None, where: str) -> None:
    pairs.add(((source or "").lower(), (target or "").lower()))
    if len(pairs) > 1:
        raise UserError(f"{where}: the file holds several language pairs. Keep one pair in each file.")


def _code(placeholder: Element) -> str:
    """What a placeholder stands for, if it says so."""
    if placeholder.get("ctype", placeholder.get("type")) == "lb":
        return "\n"
    spellings = ("".join(placeholder.itertext()), *map(placeholder.get, ("equiv-text", "disp", "equiv")))
    return next(filter(None, spellings), "")


def _text(element: Element | None) -> str:
    if element is None or element.tag in _FORMATTING:
        return ""
    if element.tag in _PLACEHOLDERS:
        return _code(element) or "{" + element.get("id", element.get("x", "")) + "}"
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)


def _unknown(path: Path) -> UserError:
    return UserError(
        f"{path} is XML or HTML, but holds no pairs as TMX, XLIFF or a WMT test set does. "
        "Save its texts as CSV or JSON Lines."
    )
