"""Builds a wheel that needs only PyPI's packages. ./dev wheel runs it, in the environment of wheel.yml."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
MOST_MEGABYTES = 60
# These come with torch, pyarrow or the extra `mpi`.
NOT_BUNDLED = (
    "libtorch*",
    "libc10*",
    "libgomp*",
    "libcu*t.so*",
    "libcuda*",
    "libnv*",
    "libnccl*",
    "libarrow*",
    "libparquet*",
    "libmpi*",
)
# From a folder in site-packages. The last has the stand-in for MPI, which counts only if the one before has none.
RUN_PATH = (
    "graft_gnn.libs",
    "graft",
    "torch/lib",
    "pyarrow",
    "nvidia/cu13/lib",
    "nvidia/nccl/lib",
    "../..",
    "graft/no_mpi",
)
FACTS = """
import json, pathlib, pyarrow, torch
print(json.dumps({"torch": torch.__version__.partition("+")[0], "cuda": torch.version.cuda,
                  "packages": str(pathlib.Path(torch.__file__).parents[1]),
                  "pyarrow": pyarrow.__version__, "arrow": pyarrow.get_library_dirs()[0]}))
"""
TAG_AND_TORCH = """
import importlib.util, sys
print(sys.implementation.cache_tag, getattr(importlib.util.find_spec("torch"), "origin", ""))
"""


def run(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}{' '.join(map(str, command))} has failed")
    return result.stdout.strip()


def prepare_builder(python: str) -> Path:
    """A virtual environment with the tools. It sees the interpreter's own torch, and else gets PyPI's latest."""
    tag, _, own_torch = run(python, "-c", TAG_AND_TORCH).partition(" ")
    folder = HERE.parent / ".env" / f"wheel-{tag}"
    builder = folder / "bin" / "python"
    run(python, "-m", "venv", folder)
    packages = Path(run(builder, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
    own = f"import sys; sys.path.insert(0, {str(Path(own_torch).parents[1])!r})\n" if own_torch else ""
    (packages / "own_torch.pth").write_text(own)
    run(builder, "-m", "pip", "install", "--quiet", "torch", "numpy", "pyarrow", "pybind11", "scikit-build-core")
    return builder


def compile_wheel(builder: Path, facts: dict[str, Any], out: Path) -> None:
    has_cuda = bool(facts["cuda"] and shutil.which(os.environ.get("CUDACXX", "nvcc")))
    settings = {
        "GRAFT_BUNDLED": "ON",
        "GRAFT_CUDA": "ON" if has_cuda else "OFF",
        "GRAFT_PYARROW": facts["arrow"],
        "NCCL_ROOT": f"{facts['packages']}/nvidia/nccl",
        "CMAKE_CXX_FLAGS_RELEASE": os.environ.get("CXXFLAGS", "-O2"),
    }
    build = HERE.parent / "build" / f"{builder.parents[1].name}-torch-{facts['torch']}"
    options = [f"--config-settings=cmake.define.{name}={value}" for name, value in settings.items()]
    print(f"Compiling for torch {facts['torch']}, {'with' if has_cuda else 'without'} CUDA", file=sys.stderr)
    pip: list[str | Path] = [builder, "-m", "pip", "wheel", "--quiet", "--no-build-isolation", "--no-deps"]
    run(*pip, *options, f"--config-settings=build-dir={build}", "--wheel-dir", out, HERE.parent)


def add_stand_in_for_mpi(binaries: Iterable[Path], folder: Path) -> None:
    source = HERE / "no_mpi.c"
    used = set(re.findall(r"\b(?:MPIX?|ompi)_\w+", run("nm", "--dynamic", "--undefined-only", *binaries)))
    aliases = [f"-Wl,--defsym={name}=refuse" for name in sorted(used) if f" {name}(" not in source.read_text()]
    folder.mkdir()
    run("gcc", "-shared", "-fPIC", "-O1", source, *aliases, "-Wl,-soname,libmpi.so.40", "-o", folder / "libmpi.so.40")


def finish(unpacked: Path, facts: dict[str, Any]) -> None:
    """What auditwheel cannot know: where the libraries that it has left out will be, and which versions they need."""
    binaries = [*unpacked.glob("graft/*.so"), unpacked / "graft_gnn.scripts" / "graft"]
    for binary in binaries:
        run("patchelf", "--set-rpath", ":".join(f"$ORIGIN/../{folder}" for folder in RUN_PATH), binary)
    add_stand_in_for_mpi(binaries, unpacked / "graft" / "no_mpi")
    (metadata,) = unpacked.glob("*.dist-info/METADATA")
    pins = f"Requires-Dist: torch=={facts['torch']}\nRequires-Dist: pyarrow=={facts['pyarrow'].rpartition('.')[0]}.*\n"
    metadata.write_text(metadata.read_text().replace("Requires-Dist: torch\n", pins))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev wheel", description=__doc__)
    parser.add_argument("out", type=Path, metavar="DIR")
    parser.add_argument("--python", default="python3", metavar="EXE", help="the interpreter that the wheel is for")
    args = parser.parse_args()
    # PATH starts with this environment, whose own Python is not meant.
    python = shutil.which(args.python, path=os.environ["PATH"].partition(os.pathsep)[2])
    builder = prepare_builder(python or parser.error(f"there is no {args.python}; name a Python with --python"))
    facts = json.loads(run(builder, "-c", FACTS))
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        built, repaired, unpacked, packed = (
            Path(scratch, name) for name in ("built", "repaired", "unpacked", "packed")
        )
        compile_wheel(builder, facts, built)
        os.environ["LD_LIBRARY_PATH"] = f"{sys.prefix}/lib"
        run(
            "auditwheel",
            "repair",
            *(f"--exclude={name}" for name in NOT_BUNDLED),
            "-w",
            repaired,
            *built.iterdir(),
        )
        run("wheel", "unpack", *repaired.iterdir(), "--dest", unpacked)
        finish(next(unpacked.iterdir()), facts)
        packed.mkdir()
        run("wheel", "pack", *unpacked.iterdir(), "--dest-dir", packed)
        wheel = Path(shutil.copy(next(packed.iterdir()), args.out))
    if (megabytes := wheel.stat().st_size / 1e6) > MOST_MEGABYTES:
        sys.exit(f"{wheel} takes {megabytes:.0f} MB, and may take {MOST_MEGABYTES}")
    print(f"{wheel} takes {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
