"""Checks that includes point one way, that none form a cycle, and that no folder has grown too large."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A subfolder of src may include itself and those to its right.
SUBFOLDERS = {
    "python": [],
    "cli": ["launch", "commands"],
    "models": [],
    "runtime": ["train", "output", "job", "task", "model", "ops", "exchange", "device"],
    "comm/gloo": [],
    "comm": ["process", "probe", "collectives", "planes", "mpi", "failure", "transport"],
    "partition": ["search", "mapping", "migration", "cost", "plan"],
    "datasets": ["tools", "readers", "encode", "table", "data"],
    "core": ["config", "cluster", "io", "kernels", "graph", "util"],
}
MAY_USE = {
    "python": {"cli", "models", "runtime", "comm", "partition", "datasets", "core"},
    "cli": {"models", "runtime", "comm", "partition", "datasets", "core"},
    "models": {"runtime", "core"},
    "runtime": {"comm/gloo", "comm", "partition", "datasets", "core"},
    "comm/gloo": {"comm", "core"},
    "comm": {"core"},
    "partition": {"core"},
    "datasets": {"core"},
    "core": set(),
}
LIBRARIES = {r"(ATen|c10|torch)/": {"python", "cli", "models", "runtime", "comm/gloo"}, r"mpi\.h": {"comm"}}
MOST_FILES = 30


def module_of(path: Path) -> str:
    return next(module for module in SUBFOLDERS if path.is_relative_to(module))


def is_public(path: Path) -> bool:
    return "include" in path.parts


def position(path: Path) -> int:
    """Of its subfolder. The files directly in src stand left of all."""
    module = module_of(path)
    subfolder, *rest = path.relative_to(Path(module, "src")).parts
    return SUBFOLDERS[module].index(subfolder) if rest else -1


def fault_of(source: Path, header: Path) -> str | None:
    user, used = module_of(source), module_of(header)
    if used != user and used not in MAY_USE[user]:
        return f"{user} may not use {used}"
    if is_public(header):
        return None
    if is_public(source) or (user == "models" and used != user):
        return "only public headers may be included here"
    if used == user and position(header) < position(source):
        return f"includes point to the right in: {', '.join(SUBFOLDERS[user])}"
    return None


def find_faults(root: Path) -> Iterator[str]:
    found = {
        path.relative_to(root)
        for module in SUBFOLDERS
        for end in ("?pp", "cu")
        for path in (root / module).rglob(f"*.{end}")
    }
    by_spelling = {str(path).split("/include/")[-1]: path for path in found}
    # A private header and its source count as one, so that two files cannot need each other through them.
    uses: dict[Path, set[Path]] = {}

    for source in sorted(found):
        for bracket, name in re.findall(r'^#include ([<"])(.*?)[>"]', (root / source).read_text(), re.MULTILINE):
            if header := by_spelling.get(name):
                if fault := fault_of(source, header):
                    yield f"{source}: includes {name}, but {fault}"
                uses.setdefault(source.with_suffix(""), set()).add(header.with_suffix(""))
            elif bracket == '"':
                yield f"{source}: includes {name}; spell its path from the root of the project"
            for pattern, modules in LIBRARIES.items():
                if re.match(pattern, name) and module_of(source) not in modules:
                    yield f"{source}: includes {name}, which {module_of(source)} must build without"

    try:
        TopologicalSorter({unit: used - {unit} for unit, used in uses.items()}).prepare()
    except CycleError as error:
        yield "these include each other: " + " <- ".join(map(str, error.args[1]))

    for folder, count in Counter(path.parent for path in found).items():
        if count > MOST_FILES:
            yield f"{folder} has {count} files; give it subfolders"


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(__file__).resolve().parents[1])) or None)
