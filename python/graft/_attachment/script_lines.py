"""Where the user's script is."""

import linecache
import sys
from pathlib import Path
from types import FrameType
from typing import NamedTuple

_LIBRARIES = ("graft", "torch", "torch_geometric", "numpy", "sklearn", "contextlib", "copy")


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        code = linecache.getline(self.file, self.number).strip()
        return f"{Path(self.file).name}:{self.number}" + (f" ({code})" if code else "")


def script_lines() -> list[Line]:
    """The lines that are running, from the innermost, without those of libraries. There is at least one."""
    lines = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            lines.append(Line(frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return lines or [Line("the end of the script", 0)]
