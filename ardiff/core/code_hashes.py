"""A hash of what a file does, which its comments, docstrings and messages do not change."""

import ast
import hashlib
import io
import tokenize
from collections.abc import Iterator

_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef
_TELLING = ("print", "refuse", "warn", "warn_once", "Paused")

Span = tuple[int, int, int, int]  # the first row and its column, then the last row and its column, in bytes


def _span(first: ast.expr | ast.stmt, last: ast.expr | ast.stmt, after_first: bool = False) -> Span:
    row, column = (
        (first.end_lineno, first.end_col_offset) if after_first else (first.lineno, first.col_offset)
    )
    return (row or 0) - 1, column or 0, (last.end_lineno or 0) - 1, last.end_col_offset or 0


def _only_tells(call: ast.Call) -> bool:
    name = ast.unparse(call.func).rpartition(".")[2]
    writes = any(each.arg == "file" and ast.unparse(each.value) != "sys.stderr" for each in call.keywords)
    return (name in _TELLING or name.endswith("Error")) and not writes


def _wording(nodes: list[ast.AST]) -> Iterator[Span]:
    """Docstrings, what errors and warnings say, and the texts that nothing but those reads."""
    messages = [node for node in nodes if isinstance(node, ast.Call) and _only_tells(node)]
    yield from (_span(call.func, call, after_first=True) for call in messages)
    told = {inner for call in messages for inner in ast.walk(call)}
    read = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    only_told = {node.id for node in read if node in told} - {node.id for node in read if node not in told}
    only_told -= {name for name in only_told if name[0].isupper()}  # another file may read a public constant
    for node in nodes:
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node, clean=False) is not None:
            yield _span(node.body[0], node.body[0])
        match node:
            case ast.Assign([ast.Name(name)], ast.JoinedStr() | ast.Constant(str())) if name in only_told:
                yield _span(node, node)


def _outermost(spans: Iterator[Span]) -> list[Span]:
    found: list[Span] = []
    for span in sorted(spans):
        if not found or span[:2] >= found[-1][2:]:
            found.append(span)
    return found


def hash_source(text: str, nodes: list[ast.AST]) -> str:
    """From the text and not from its syntax tree's `nodes`, whose dump varies between Pythons."""
    lines = text.split("\n")
    rows_to_search = text.count("\n", 0, text.rfind("#")) + 1 if "#" in text else 0  # tokenizing is slow
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.start[0] > rows_to_search:
            break
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    rows = [line.encode() for line in lines]
    within_strings: set[int] = set()  # where blank rows and trailing spaces count
    for node in nodes:
        if isinstance(node, ast.Constant | ast.JoinedStr):
            within_strings.update(range(node.lineno - 1, (node.end_lineno or 0) - 1))
    for first, start, last, end in reversed(_outermost(_wording(nodes))):
        rows[first : last + 1] = [rows[first][:start] + rows[last][end:], *[b""] * (last - first)]
        within_strings.difference_update(range(first, last))
    kept = (row if i in within_strings else row.rstrip() or None for i, row in enumerate(rows))
    return hashlib.sha256(b"\n".join(row for row in kept if row is not None)).hexdigest()[:16]
