"""Loads the engine, or says why it does not fit this environment."""

import importlib
import os

import torch

_WITHOUT_UCX_HANDLERS = {"UCX_DEBUG_SIGNO": "0", "UCX_ERROR_SIGNALS": ""}
_REBUILD = "build Graft again in this environment, with pip install --no-build-isolation"


def _release_of(version: str) -> str:
    return version.partition("+")[0]


def load_engine() -> None:
    built_for = importlib.import_module("graft._built_for").TORCH
    if _release_of(torch.__version__) != _release_of(built_for):
        raise ImportError(
            f"Graft was built for torch {built_for}, and this is torch {torch.__version__}; "
            f"install that version, or {_REBUILD}"
        )
    # Open MPI may load UCX, which would take SIGHUP and the signals of crashes for its debugger.
    quiet_ucx = {name: value for name, value in _WITHOUT_UCX_HANDLERS.items() if name not in os.environ}
    os.environ.update(quiet_ucx)
    try:
        engine = importlib.import_module("graft._engine")
    except ImportError as error:
        needed = "the MPI" if "mpi" in str(error).lower().rpartition("/")[2] else "the torch and the libraries"
        raise ImportError(
            f"Graft's engine does not load ({error}); install {needed} that it was built with, or {_REBUILD}"
        ) from error
    finally:
        for name in quiet_ucx:
            del os.environ[name]

    compiled, running = engine.compiled_mpi_version(), engine.mpi_version()
    if running != "no MPI" and not running.startswith(compiled):
        raise ImportError(f"Graft was built for {compiled}x, and has found {running}; load that MPI, or {_REBUILD}")
    if compiled and "PMI_SIZE" in os.environ and not {"PMIX_RANK", "TORCHELASTIC_RUN_ID"} & os.environ.keys():
        raise ImportError(
            f"Graft uses {running}, and the launcher of another MPI has started this process, so that each rank would "
            "run alone; use Open MPI's mpirun, or srun --mpi=pmix"
        )


load_engine()
