"""Which files some modules import, and the hashes of those files."""

import ast
import hashlib
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from importlib.util import decode_source, resolve_name
from pathlib import Path
from typing import NamedTuple

from ardiff.core.code_hashes import hash_source
from ardiff.core.errors import UserError
from ardiff.core.parts import ROOT

_LEAVES = ast.Name, ast.Constant  # so common that looking inside them would slow every stage's start


class _Source(NamedTuple):
    imports: list[tuple[str, tuple[str, ...]]]  # each module as it is written, and the names taken from it
    strings: set[str]
    digest: str


def _nodes(tree: ast.AST) -> Iterator[ast.AST]:
    """All but those that only a type checker reads."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            waiting += node.orelse
        elif not isinstance(node, _LEAVES):
            waiting += ast.iter_child_nodes(node)


@lru_cache(maxsize=1024)
def _read(content: bytes, origin: str) -> _Source:
    try:
        text = decode_source(content)
        nodes = list(_nodes(ast.parse(text)))
    except (SyntaxError, ValueError) as error:
        cause = f"line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) else error
        raise UserError(f"{origin}, {cause}. Mend that line.") from None
    imports: list[tuple[str, tuple[str, ...]]] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            imports += [(alias.name, ()) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports.append(
                ("." * node.level + (node.module or ""), tuple(alias.name for alias in node.names))
            )
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return _Source(imports, strings, hash_source(text, nodes))


def hash_code(path: Path) -> str:
    if path.suffix == ".py":
        return _read(path.read_bytes(), str(path)).digest
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def locate(name: str, home: Path) -> Path:
    """Where a file of a code list lies: in the running package, or in the experiment folder."""
    return (ROOT if name.startswith("ardiff/") else home) / name


def _data_beside(path: Path, strings: set[str]) -> Iterator[Path]:
    """The files and folders beside a module that it names, such as a table or templates."""
    for sibling in path.parent.iterdir():
        if sibling.name in strings and sibling.name != "__pycache__":  # bytecode changes with any copy
            files = sorted(sibling.rglob("*")) if sibling.is_dir() else [sibling]
            if not any(file.suffix == ".py" for file in files):
                yield from (file for file in files if file.is_file() and not file.name.startswith("."))


def files_reached(modules: Iterable[str], home: Path, left_out: Collection[str] = ()) -> dict[str, Path]:
    """The files of these modules and of all that they import, by their names in the experiment folder.

    Imports inside functions count. Libraries do not, nor does the `ardiff` package's own `__init__.py`.
    """
    found: dict[str, Path] = {}
    waiting, seen = list(modules), {"", "ardiff"}
    while waiting:
        module = waiting.pop()
        if module in seen or any(f"{module}.".startswith(f"{name}.") for name in left_out):
            continue
        seen.add(module)
        stem, package = module.replace(".", "/"), module.rpartition(".")[0]
        waiting.append(package)
        for name in (f"{stem}/__init__.py", f"{stem}.py"):
            # On some file systems `is_file` ignores case, and would take the class Part for part.py.
            if (path := locate(name, home)).is_file() and path in path.parent.iterdir():
                source, folder = _read(path.read_bytes(), str(path)), Path(name).parent
                found[name] = path
                for file in _data_beside(path, source.strings):
                    found[(folder / file.relative_to(path.parent)).as_posix()] = file
                for written, taken in source.imports:
                    imported = resolve_name(written, ".".join(folder.parts))
                    waiting += [imported, *(f"{imported}.{each}" for each in taken)]
                break
    return dict(sorted(found.items()))
