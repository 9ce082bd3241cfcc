"""Where the user's script is."""

import linecache
import sys
import threading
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
    is_autograds_thread = isinstance(threading.current_thread(), threading._DummyThread)  # as a GPU's backward has
    main = sys._current_frames().get(threading.main_thread().ident or 0) if is_autograds_thread else None
    frame: FrameType | None = main or sys._getframe(1)
    while frame is not None:
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            lines.append(Line(frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return lines or [Line("the end of the script", 0)]
