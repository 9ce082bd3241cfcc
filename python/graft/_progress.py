"""The bar of a training run."""

import json
import sys
from typing import Any, Self

from tqdm.auto import tqdm

_SECONDS_BETWEEN_LINES = 10  # where the output is a log


class ProgressBar:
    """It appears with the first epoch, and is called with each line of metrics.jsonl and the number of epochs."""

    def __init__(self, *, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def __call__(self, line: str, epochs: int) -> None:
        if not self._is_shown:
            return
        metrics = json.loads(line)
        if self._bar is None:
            is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
            interval = 0.1 if is_watched else _SECONDS_BETWEEN_LINES
            self._bar = tqdm(total=epochs, initial=metrics["epoch"] - 1, unit="epoch", mininterval=interval)
        shown = {name: value for name, value in metrics.items() if name == "loss" or name.startswith("val_")}
        self._bar.set_postfix(shown, refresh=False)
        self._bar.update()
