"""Marks what a job uses of the user's data. The rest is named as unused, or refused if it bears on the figures."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from graft._errors import InputError
from graft._translation.calling import Signature

SPLITS = ("train", "val", "test")
SPLIT_OF_WORD = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
MASKS = tuple(f"{split}_mask" for split in SPLITS)
PAIRS = tuple(f"{split}_{what}" for what in ("edges", "negatives") for split in SPLITS)
_TIMES = ("node_time", "edge_time")

_KEY_THAT_LEAVES_OUT = {"edge_weight": "dataset.edge_weights", "edge_attr": "dataset.edge_features"}
_WORDS_OF_SPLITS = {*SPLIT_OF_WORD, "split", "splits", "fold", "folds"}
_WORDS_OF_TIMES = {"time", "times", "timestamp", "timestamps", "date", "dates", "year", "years"}
_GIVE_PAIRS = (
    "keep the training edges in edge_index, and give the links as train_edges, val_edges and test_edges instead, "
    "with any negatives as train_negatives, val_negatives and test_negatives"
)
_GIVE_MASKS = "give train_mask, val_mask and test_mask instead, with an entry for each vertex, and all labels in y"


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)]


@dataclass
class Attribute:
    name: str
    path: str  # as the user would write it
    role: str | None = None  # the array of the plain form that it has become
    reason: str | None = None  # why it is harmless to leave it out, if its reader knows


class Store:
    """The attributes of a Data, a dict, or one type or relation of a HeteroData. `path` has {} in place of a name."""

    def __init__(self, path: str, values: Mapping[Any, Any]) -> None:
        self.values = {str(name): value for name, value in values.items() if value is not None}
        self.attributes = {name: Attribute(name, path.replace("{}", name)) for name in self.values}

    def take(self, name: str, role: str | None = None) -> Any:
        self.attributes[name].role = role or name
        return self.values[name]


@dataclass(frozen=True)
class Use:
    """What a job does with its data."""

    attributes: list[Attribute]
    signature: Signature | None  # of the user's module
    settings: Mapping[str, str]
    is_link: bool
    measures: bool  # splits and labels count
    dates_labels: bool

    @property
    def draws_split(self) -> bool:
        given = PAIRS[: len(SPLITS)] if self.is_link else MASKS
        return self.measures and not any(one.role in given for one in self.attributes)


class _Fault(NamedTuple):
    """Why an attribute may not be left out."""

    cause: str
    remedy: str


def _fault_in_passing(one: Attribute, signature: Signature) -> _Fault | None:
    """A parameter that is named after an attribute gets that very attribute."""
    for name in (one.name, f"{one.name}_dict"):
        role = signature.roles.get(name)
        if name in signature.names and role != "data" and (role is None or role != one.role) and name != "num_nodes":
            return _Fault(
                f"Graft would not pass this to the parameter '{name}' of {signature.title}",
                "a model for types gets only x_dict and edge_index_dict, so pass data.to_homogeneous() to a plain one"
                if signature.is_for_types and one.name.startswith("edge_")
                else "put it into x, edge_weight or edge_attr, or keep the vertices' rows in a buffer of the model",
            )
    if one.name == "edge_weight" and signature.takes_any_name and not signature.takes("edge_weight"):
        return _Fault(f"{signature.title} may take it as an unnamed argument", "give that a parameter edge_weight")
    return None


def _fault_in_leaving_out(one: Attribute, use: Use) -> _Fault | None:
    """What is wrong with leaving out an attribute that has no role. Only its name says what it is."""
    words = set(words_of(one.name))
    if one.name in ("adj", "adj_t", "adjacency"):
        return _Fault("Graft would use another graph", "give it as edge_index and edge_weight")
    if words & {"weight", "weights"}:
        remedy = "give the edges' weights as the edge_weight of a Data, and others to a loss of your own"
        return _Fault("Graft would not use these weights", remedy)
    if not use.measures:
        return None
    if words >= {"edge", "label"}:
        if not use.is_link:
            return _Fault("a job predicts the labels of vertices or those of pairs", "keep y, or edge_label")
        return _Fault("Graft cannot tell which split these labelled pairs are", _GIVE_PAIRS)
    remedy = _GIVE_PAIRS if use.is_link else _GIVE_MASKS
    if words & _WORDS_OF_SPLITS or (words & {"mask", "masks"} and use.draws_split):
        return _Fault("Graft does not read a split in this form", remedy)
    if (words & _WORDS_OF_TIMES or one.name == "t") and use.draws_split:
        dating = "" if use.is_link else "; for labels in time, call it node_time or edge_time"
        return _Fault("a split drawn at random would train on the future", f"split by time: {remedy}{dating}")
    return None


def _why_unused(one: Attribute, use: Use) -> _Fault | str | None:
    """None if it is used, and a text if it may be left out."""
    if (signature := use.signature) is not None:
        if fault := _fault_in_passing(one, signature):
            return fault
        what = one.role or one.name
        is_for_model = what in _KEY_THAT_LEAVES_OUT or (what == "edge_type" and not use.is_link)
        if is_for_model and not signature.takes(what):
            return f"{signature.title} has no parameter {what}"
    if one.role is None:
        return one.reason or _fault_in_leaving_out(one, use) or "Graft reads no array of that name and shape"
    if use.is_link and (one.role in (*_TIMES, "label_index", "label_time") or one.name == "edge_label"):
        return _fault_in_leaving_out(one, use) or "the task is link"
    if use.is_link and one.role in ("y", *MASKS):
        return "the task is link"
    if one.role in _TIMES and use.measures and not use.dates_labels:
        remedy = "give the labels times, as time for vertices or edge_label_time for pairs"
        return _Fault("the labels have no times, so each would see the rows that came after it", remedy)
    if not use.is_link and one.role in PAIRS:
        is_open = use.measures and use.settings["dataset.task"] == "auto"
        return _Fault("pairs are for links, and y for another task", "set dataset.task") if is_open else "no link task"
    return None


def _unused_parameters(use: Use, signature: Signature) -> dict[str, list[str]]:
    """By reason. What a file has is not known yet."""
    roles = {"x", "data", *(one.role for one in use.attributes)} if use.attributes else set(signature.roles.values())
    names = [name for name in signature.names if name not in signature.required]
    unused = {
        f"the data has none, so {signature.title} takes its default": [
            name for name in names if name not in signature.roles or signature.roles[name] not in roles
        ]
    }
    if not use.attributes and not signature.takes("edge_weight"):
        unused[f"{signature.title} has no parameter edge_weight"] = ["any weights in the files"]
    return {reason: names for reason, names in unused.items() if names}


def _text_of(fault: _Fault, attributes: list[Attribute]) -> str:
    paths, key = ", ".join(one.path for one in attributes), _KEY_THAT_LEAVES_OUT.get(attributes[0].name)
    return f"{paths}: {fault.cause}; {fault.remedy}. To go without, {f'set {key}=false' if key else f'`del {paths}`'}"


def account_for(use: Use) -> None:
    """Raises InputError with all faults, or logs one line with all that is unused: a warning, if some data is."""
    faults: dict[_Fault, list[Attribute]] = {}
    unused: dict[str, list[str]] = {}  # by reason
    for one in use.attributes:
        key = _KEY_THAT_LEAVES_OUT.get(one.role or one.name)
        reason = None if key and use.settings[key] == "false" else _why_unused(one, use)
        if isinstance(reason, _Fault):
            faults.setdefault(reason, []).append(one)
        elif reason is not None:
            unused.setdefault(reason, []).append(one.path)
    if faults:
        raise InputError("\n".join(_text_of(fault, attributes) for fault, attributes in faults.items()))

    level = logging.WARNING if unused else logging.INFO
    if unused := unused | (_unused_parameters(use, use.signature) if use.signature else {}):
        text = "; ".join(f"{', '.join(paths)} ({reason})" for reason, paths in unused.items())
        logging.getLogger("graft").log(level, "not used: %s", text)
