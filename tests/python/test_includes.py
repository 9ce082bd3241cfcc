"""The check of includes finds each kind of fault."""

import runpy

import pytest
from support import ROOT

find_faults = runpy.run_path(ROOT / ".ci" / "check_includes.py")["find_faults"]


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"core/src/util/a.hpp": '"comm/src/mpi/b.hpp"', "comm/src/mpi/b.hpp": "<vector>"}, "core may not use comm"),
        ({"core/src/util/a.hpp": '"core/src/io/b.hpp"', "core/src/io/b.hpp": "<vector>"}, "point to the right"),
        ({"core/include/graft/core/a.hpp": '"core/src/io/b.hpp"', "core/src/io/b.hpp": "<map>"}, "only public"),
        ({"core/src/io/a.cpp": '"a.hpp"', "core/src/io/a.hpp": "<vector>"}, "from the root"),
        ({"partition/src/plan/a.cpp": "<ATen/ATen.h>"}, "must build without"),
        ({f"core/src/io/{number}.hpp": "<vector>" for number in range(31)}, "has 31 files"),
        (
            {
                "core/src/io/a.cpp": '"core/src/io/b.hpp"',
                "core/src/io/a.hpp": "<vector>",
                "core/src/io/b.hpp": '"core/src/io/a.hpp"',
            },
            "include each other",
        ),
    ],
)
def test_a_fault_is_named(tmp_path, files, fault):
    for name, included in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#include {included}\n")
    (found,) = find_faults(tmp_path)
    assert fault in found
