import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Any

import torch

Encoding = Mapping[str, Any]

_NULLS = {"", "null", "Null", "NULL", "nan", "NaN", "NA", "N/A", "n/a", "NaT", "<NA>", "\\N", "#N/A"}
_GAPS = {*map(str.lower, _NULLS), "none", "?", "-", "[]"}
_SECONDS_IN_DAY, _DAYS_IN_YEAR = 86_400, 365.2425


def _text_of(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _plain_spelling(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text.casefold())
    return folded.rstrip(" .,;:!?'\"\u3002\u3001\u2019").lstrip(" ,;:!?'\"\u3002\u3001\u2019") or folded


def _items_of(cell: Any, separators: str) -> list[str]:
    if not isinstance(cell, str) and isinstance(cell, Iterable):
        return [*map(_text_of, cell)]
    text = _text_of(cell)
    is_bracketed = text[:1] + text[-1:] in ("[]", "{}") or (text[:1] + text[-1:] == "()" and "," in text)
    separator = next((one for one in "|" + separators + "," * is_bracketed if one in text), separators[-1])
    items = re.findall(rf"""\s*("[^"]*"|'[^']*'|[^{re.escape(separator)}]+)""", text[1:-1] if is_bracketed else text)
    return [item for item in (one.strip(" \t\n\"'") for one in items) if item]


def _number_of(text: str) -> float:
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    if re.fullmatch(r"\d+(:\d\d){1,2}(\.\d+)?", text):
        seconds = sum(float(part) * 60**at for at, part in enumerate(reversed(text.split(":"))))
        return float(seconds * 60 if text.count(":") == 1 and "." not in text else seconds)
    if re.fullmatch(r"-?[$£¥]-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):
        text = text.replace(",", "")
    return float(text.replace("$", "").strip("£¥€₹% "))


def _days_of(cell: Any) -> float:
    moment = (
        cell
        if isinstance(cell, datetime)
        else datetime.fromisoformat(str(cell) if isinstance(cell, date) else _text_of(cell))
    )
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / _SECONDS_IN_DAY


def _words_of(text: str) -> list[str]:
    kept = (one if unicodedata.category(one)[0] in "LMN" else " " for one in _plain_spelling(text))
    return re.findall("[\u3040-\u9fff]|[^ \u3040-\u9fff]+", "".join(kept))


class _Column:
    def __init__(self, encoding: Encoding) -> None:
        self._encoding, self._kind = encoding, encoding["kind"]
        self._places = {value: place for place, value in enumerate(encoding["values"])}
        self._by_plain_spelling = {_plain_spelling(value): place for value, place in reversed(self._places.items())}
        own = {"category": len(self._places) + 1, "date": 7 if encoding["has_time"] else 5}
        self.width = (own.get(self._kind.replace("ies", "y")) or encoding["length"] or 1) + encoding["marks_missing"]

    def nonzeros(self, cell: Any) -> Mapping[int, float]:
        text, encoding = _text_of(cell), self._encoding
        is_gap = text.lower() in _GAPS
        mark = {self.width - 1: 1.0} if encoding["marks_missing"] else {}
        match self._kind:
            case "category":
                return mark if mark and text in _NULLS and text not in self._places else {self._place_of(text): 1}
            case "categories":
                items = _items_of(cell, encoding["separator"]) if cell == cell else []
                return dict.fromkeys(map(self._place_of, items), 1)
            case "text":
                from xxhash import xxh3_64_intdigest

                words = _words_of(text) if isinstance(cell, str) or not is_gap else []
                counts = Counter(xxh3_64_intdigest(word.encode()) % encoding["length"] for word in words)
                return {at: count / math.hypot(*counts.values()) for at, count in counts.items()}
            case "indices":
                listed = () if is_gap else (int(float(item)) for item in _items_of(cell, ";, "))
                return {at: 1 for at in listed if 0 <= at < encoding["length"]}
            case "vector":
                return (
                    mark
                    if is_gap
                    else dict(zip(range(encoding["length"]), map(float, _items_of(cell, ";, ")), strict=True))
                )
        if is_gap:
            return {0: encoding["mean"] * (self._kind == "number"), **mark}
        value = _days_of(cell) if self._kind == "date" else _number_of(text)
        value = math.copysign(math.log1p(abs(value)), value) if self._kind == "log" else value
        features = [value if self._kind == "number" else (value - encoding["mean"]) / encoding["deviation"]]
        turns = (
            (value / _DAYS_IN_YEAR, math.floor(value) / 7, value)[: 2 + encoding["has_time"]]
            if self._kind == "date"
            else ()
        )
        return dict(
            enumerate(features + [wave(2 * math.pi * (turn % 1)) for turn in turns for wave in (math.sin, math.cos)])
        )

    def _place_of(self, value: str) -> int:
        usual = (
            value.lower() if value in ("True", "TRUE", "False", "FALSE") else re.sub(r"^([-+]?\d+)\.0$", r"\1", value)
        )
        return self._places.get(usual, self._by_plain_spelling.get(_plain_spelling(value), len(self._places)))


def encode_columns(table: Mapping[str, Any], encodings: Iterable[Encoding]) -> torch.Tensor:
    """A row of features for each row of the table, whose columns may come in any order."""
    by_name = {str(name).strip().lower(): name for name in table}
    blocks = [torch.empty(len(table[next(iter(table))]), 0)]
    for encoding in (one for one in encodings if one["kind"] != "ignore"):
        name, column = encoding["column"], _Column(encoding)
        if name.lower() not in by_name:
            raise ValueError(f"the table has no column '{name}', and the model was trained on it")
        block = torch.zeros(len(blocks[0]), column.width).numpy()
        for row, cell in enumerate(table[by_name[name.lower()]]):
            try:
                for at, value in column.nonzeros(cell).items():
                    block[row, at] = value
            except (ValueError, OverflowError) as error:
                raise ValueError(
                    f"row {row} of the column '{name}' has {cell!r}, which is no {encoding['kind']} value; "
                    "give numbers, lists and dates as Python's own, or as text such as 1234.5 and 2020-04-23"
                ) from error
        blocks.append(torch.from_numpy(block))
    return torch.cat(blocks, 1)
