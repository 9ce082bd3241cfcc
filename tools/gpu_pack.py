"""Packs a build for CUDA with all that it needs but the driver, PyTorch, PyG and Python. ./dev gpu pack runs it."""

import argparse
import importlib.util
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PREFIX = Path(sys.prefix)
MOST_MIB = 52
PROGRAMS = ("graft", "runtime_tests", "custom_graft", "custom_layer", "own_loop", "time_kernels")
LAUNCHERS = ("mpirun", "prterun", "prte", "prted")
MPI_FOLDERS = ("lib/openmpi", "lib/pmix", "lib/prte", "share/openmpi", "share/pmix", "share/prte")
# Pure Python, or with a pure fallback.
PYTHON_PACKAGES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "yaml")
SOURCES = ("pyproject.toml", "benchmarks", "examples", "testbed", "tests/python", "tests/scripts", "tools")
LEFT_OUT = shutil.ignore_patterns("__pycache__", "*.a", "*.la", "*.cpp", "_yaml.*.so", "rst", "runs")


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=LEFT_OUT)
    else:
        shutil.copy(source, target)


def libraries_of(binaries: Iterable[Path]) -> dict[str, Path]:
    """Those of this environment that they load, by name. PyTorch's and NVIDIA's come with PyTorch."""
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=False).stdout
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    return {name: path for name, path in found.items() if path.parent == (PREFIX / "lib").resolve()}


def gather(build: Path, stage: Path) -> None:
    binaries = [build / "bin" / name for name in PROGRAMS] + [PREFIX / "bin" / name for name in LAUNCHERS]
    for binary in binaries:
        copy(binary, stage / "bin" / binary.name)
    for folder in MPI_FOLDERS:
        if (PREFIX / folder).exists():
            copy(PREFIX / folder, stage / folder)
    for settings in (PREFIX / "etc").glob("*mca-params.conf"):
        copy(settings, stage / "etc" / settings.name)

    package = build / "python" / "graft"
    copy(package, stage / "python" / "graft")
    loaded = [
        *binaries,
        *package.glob("*.so"),
        *(one for folder in MPI_FOLDERS for one in (PREFIX / folder).glob("*.so")),
    ]
    for name, library in libraries_of(loaded).items():
        copy(library, stage / "lib" / name)
    subprocess.run(["strip", "--strip-unneeded", *(stage / "bin").iterdir(), *stage.rglob("*.so*")], check=True)

    for name in PYTHON_PACKAGES:
        spec = importlib.util.find_spec(name)
        assert spec is not None and spec.origin is not None, name
        source = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        copy(source, stage / "python" / source.name)
    for name in SOURCES:
        copy(ROOT / name, stage / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    archive = args.out / "graft.tar.xz"
    copy(ROOT / "tools" / "gpu_pack_run", args.out / "run")
    with tempfile.TemporaryDirectory() as stage, tarfile.open(archive, "w:xz") as packed:
        gather(args.build, Path(stage))
        packed.add(stage, arcname=".")

    mib = archive.stat().st_size / 2**20
    if mib > MOST_MIB:
        sys.exit(f"{archive} takes {mib:.1f} MiB, and may take {MOST_MIB}")
    print(f"{args.out} takes {mib:.1f} MiB. Copy it to the GPU's machine, and start {args.out / 'run'} there.")


if __name__ == "__main__":
    main()
