"""Checks that C++ includes and Python imports point one way and form no cycle.

It also refuses a C++ folder that is too large, and a class name that is defined twice.
"""

import ast
import re
import sys
from collections import Counter
from collections.abc import Container, Iterator
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

# A subfolder of src may include itself and those to its right.
SUBFOLDERS = {
    "python": [],
    "cli": ["launch", "commands"],
    "models": ["types"],
    "runtime": ["train", "output", "job", "task", "model", "ops", "exchange", "device"],
    "comm/gloo": [],
    "comm": ["process", "probe", "collectives", "planes", "mpi", "progress", "failure", "transport"],
    "partition": ["search", "mapping", "migration", "cost", "plan"],
    "datasets": ["tools", "readers", "encode", "table", "data"],
    "core": ["config", "cluster", "io", "kernels", "graph", "util"],
}
MAY_USE = {
    "python": {"cli", "models", "runtime", "comm/gloo", "comm", "partition", "datasets", "core"},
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
# A Python subpackage may import its own modules and these. The rest of the package stands above it.
MAY_IMPORT = {
    "graft._translation": ["graft._engine", "graft._errors"],
    "graft._attachment": ["graft._engine", "graft._errors", "graft._job", "graft._overrides", "graft._translation"],
    "graft._plain": [],
}


def find_cycle(uses: dict[str, set[str]]) -> str | None:
    """Returns one cycle as "a <- b <- a", in which each is used by the next."""
    try:
        TopologicalSorter({unit: sorted(used - {unit}) for unit, used in uses.items()}).prepare()
    except CycleError as error:
        return " <- ".join(error.args[1])
    return None


def module_of(path: Path) -> str:
    return next(module for module in SUBFOLDERS if path.is_relative_to(module))


def is_public(path: Path) -> bool:
    return "include" in path.parts


def position(path: Path) -> int:
    """Returns the place of its subfolder in SUBFOLDERS. The files directly in src stand left of all."""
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
    if used == user != "models" and position(header) < position(source):  # its types share the files beside them
        return f"includes point to the right in: {', '.join(SUBFOLDERS[user])}"
    return None


def find_twin_classes(root: Path, sources: set[Path]) -> Iterator[str]:
    """The linker silently takes one class's inline functions for the other's."""
    homes: dict[tuple[str, ...], Path] = {}
    for source in sorted(sources):
        code = re.sub(r"(?ms)^namespace \{$.*?^\}  // namespace$", "", (root / source).read_text())
        namespaces = sorted(set(re.findall(r"(?m)^namespace (\S+) \{$", code)))
        for name in re.findall(r"(?m)^(?:class|struct) (\w+)(?: final)?(?: :[^;{]*)? \{", code):
            if (home := homes.setdefault((*namespaces, name), source)) != source:
                yield f"{source}: defines {name}, as {home} does; rename one"


def find_include_faults(root: Path) -> Iterator[str]:
    found = {
        path.relative_to(root)
        for module in SUBFOLDERS
        for end in ("?pp", "cu")
        for path in (root / module).rglob(f"*.{end}")
    }
    by_spelling = {str(path).split("/include/")[-1]: path for path in found}
    # A private header and its source count as one, so that two files cannot need each other through them.
    uses: dict[str, set[str]] = {}

    for source in sorted(found):
        for bracket, name in re.findall(r'^#include ([<"])(.*?)[>"]', (root / source).read_text(), re.MULTILINE):
            if header := by_spelling.get(name):
                if fault := fault_of(source, header):
                    yield f"{source}: includes {name}, but {fault}"
                uses.setdefault(str(source.with_suffix("")), set()).add(str(header.with_suffix("")))
            elif bracket == '"':
                yield f"{source}: includes {name}; spell its path from the root of the project"
            for pattern, modules in LIBRARIES.items():
                if re.match(pattern, name) and module_of(source) not in modules:
                    yield f"{source}: includes {name}, which {module_of(source)} must build without"

    if cycle := find_cycle(uses):
        yield f"these include each other: {cycle}"

    for folder, count in Counter(path.parent for path in found).items():
        if count > MOST_FILES:
            yield f"{folder} has {count} files; give it subfolders"
    yield from find_twin_classes(root, found)


def is_within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")


def imports_in(code: str, package: str, modules: Container[str]) -> Iterator[tuple[int, str]]:
    """Yields the line and the module of every import, also in functions and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Import():
                yield from ((node.lineno, alias.name) for alias in node.names)
            case ast.ImportFrom():
                origin = resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    submodule = f"{origin}.{alias.name}"
                    yield node.lineno, submodule if submodule in modules else origin
            case ast.Call(
                func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ):
                yield node.lineno, resolve_name(name, package)


def find_import_faults(root: Path) -> Iterator[str]:
    # A stub stands for the compiled module of its name.
    found = sorted(path.relative_to(root) for end in ("py", "pyi") for path in root.glob(f"python/graft/**/*.{end}"))
    modules = {".".join(path.with_suffix("").parts[1:]).removesuffix(".__init__"): path for path in found}
    uses: dict[str, set[str]] = {module: set() for module in modules}

    for user, source in modules.items():
        imports = imports_in((root / source).read_text(), ".".join(source.parent.parts[1:]), modules)
        for line, used in sorted({(line, used) for line, used in imports if used in modules}):
            # An import also runs the __init__.py of each package that it enters.
            uses[user] |= {used, *(one for one in modules if is_within(used, one) and not is_within(user, one))}
            for package, below in MAY_IMPORT.items():
                if is_within(user, package) and not any(is_within(used, one) for one in (package, *below)):
                    yield f"{source}:{line}: imports {used}, but {package} may use only {', '.join(below)}"

    if cycle := find_cycle(uses):
        yield f"these import each other: {cycle}"


def find_faults(root: Path) -> Iterator[str]:
    yield from find_include_faults(root)
    yield from find_import_faults(root)


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(__file__).resolve().parents[1])) or None)
