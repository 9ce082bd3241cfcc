"""GNN training on one large graph, across unequal devices and links.

The same script runs alone, in a notebook, and under torchrun or mpirun.
All ranks make the same calls in the same order.
"""

from graft import _compatibility  # noqa: F401  # it comes first, and says why the engine does not load if it does not

# isort: split
from graft import _engine
from graft._attachment.attachment import attach, detach, summary
from graft._commands import Info, Partition, Run, Sweep, evaluate, info, partition, predict, sweep, train
from graft._errors import InputError
from graft._loading import load
from graft._predictor import Predictor
from graft._session import Outputs, Session

__all__ = [
    "Info",
    "InputError",
    "Outputs",
    "Partition",
    "Predictor",
    "Run",
    "Session",
    "Sweep",
    "attach",
    "detach",
    "evaluate",
    "info",
    "load",
    "partition",
    "predict",
    "rank",
    "size",
    "summary",
    "sweep",
    "train",
]
__version__: str = _engine.version


def rank() -> int:
    """This process's number among the ranks, from 0."""
    return _engine.rank()


def size() -> int:
    """The number of ranks."""
    return _engine.size()
