"""The arguments of a call, as a tree of lists and tuples whose leaves can be listed or replaced."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

_SEQUENCES = (list, tuple)


def _mapped(values: Iterable[Any], change: Callable[[Any], Any]) -> list[Any]:
    return [
        (list if isinstance(one, list) else tuple)(_mapped(one, change)) if isinstance(one, _SEQUENCES) else change(one)
        for one in values
    ]


def _leaves(values: Iterable[Any]) -> list[Any]:
    return [leaf for one in values for leaf in (_leaves(one) if isinstance(one, _SEQUENCES) else (one,))]


def _key(values: Iterable[Any], describe: Callable[[Any], Hashable]) -> Hashable:
    return tuple([(type(one), _key(one, describe)) if isinstance(one, _SEQUENCES) else describe(one) for one in values])


class Arguments(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def map(self, change: Callable[[Any], Any]) -> Arguments:
        """It visits the leaves in their order."""
        args = tuple(_mapped(self.args, change))
        kwargs = dict(zip(self.kwargs, _mapped(self.kwargs.values(), change), strict=True)) if self.kwargs else {}
        return Arguments(args, kwargs)

    def leaves(self) -> list[Any]:
        return _leaves([*self.args, *self.kwargs.values()])

    def key(self, describe: Callable[[Any], Hashable]) -> Hashable:
        return _key(self.args, describe), tuple(self.kwargs), _key(self.kwargs.values(), describe)

    def apply(self, function: Callable[..., Any]) -> Any:
        return function(*self.args, **self.kwargs)
