"""The tensors and sizes that a model sees."""

from __future__ import annotations

from typing import Any, NoReturn, Self

import torch

from graft._errors import InputError
from graft._translation.nodes import Node, Space, rows_in
from graft._translation.refusal import SPARSE_REASON, Inexact


class RowCount(int):
    """The number of vertices, or of some edges, which remembers what it counts.

    So `torch.zeros(x.size(0))` has a row for each vertex even if a layer happens to be as wide as the graph is large.
    """

    space: Space

    def __new__(cls, value: int, space: Space) -> Self:
        count = super().__new__(cls, value)
        count.space = space
        return count

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)


class RowCountBound(RowCount):
    """An upper bound on the number of edges after the model has picked or added some. It may only size a tensor."""

    def refuse(self, *_: object) -> NoReturn:
        raise Inexact("it computes with the number of edges after it has changed them; sum over the edges instead")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __float__ = refuse
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = refuse


def size_of(node: Node, vertices: int) -> torch.Size:
    kind = RowCount if node.edges is None or node.edges.is_counted else RowCountBound
    return torch.Size(node.shape_for(kind(rows_in(node.space, vertices), node.space)))


class VersionCounter:
    """Counts the changes in place to a tensor and its views, which all share one counter, as in autograd."""

    version = 0


class LazyTensor(torch.Tensor):
    """A tensor with a row for each vertex or edge of the whole graph, of which only the node is known."""

    node: Node
    pass_token: object  # The token identifies the pass that made the tensor.
    version_counter: VersionCounter
    version_seen: int
    _size: torch.Size

    layout = torch.strided
    is_sparse = is_nested = False

    def __new__(
        cls, node: Node, vertices: int, device: torch.device, pass_token: object, version_counter: VersionCounter | None
    ) -> Self:
        size = size_of(node, vertices)
        lazy: Self = torch.Tensor._make_wrapper_subclass(cls, size, dtype=node.dtype, device=device)
        lazy.node, lazy.pass_token, lazy._size = node, pass_token, size
        lazy.version_counter = version_counter or VersionCounter()
        lazy.version_seen = lazy.version_counter.version
        return lazy

    def change_to(self, node: Node) -> None:
        """Records an operation in place, which leaves the other views of this tensor out of date."""
        self.node = node
        self.version_seen = self.version_counter.version = self.version_counter.version + 1

    @property
    def shape(self) -> torch.Size:
        return self._size

    @property
    def dtype(self) -> torch.dtype:
        return self.node.dtype

    @property
    def requires_grad(self) -> bool:
        return self.node.requires_grad

    @property
    def ndim(self) -> int:
        return len(self._size)

    def size(self, dim: int | None = None) -> Any:
        return self._size if dim is None else self._size[dim]

    def dim(self) -> int:
        return len(self._size)

    def __repr__(self) -> str:
        return f"<a tensor of shape {list(self._size)}, whose rows lie on all ranks>"

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> NoReturn:
        raise InputError(
            "a tensor that the model made for all vertices or edges has no values outside its forward; "
            "return it as the scores, or keep a sum or mean of it"
        )

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> NoReturn:
        if "sparse" in str(function):
            raise Inexact(SPARSE_REASON)
        raise Inexact(f"it calls {function} from compiled code; use the module as it was before it was compiled")
