"""The check of includes and imports finds each kind of fault."""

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


def test_a_class_name_is_defined_once_outside_anonymous_namespaces(tmp_path):
    for name, code in {
        "core/src/io/a.hpp": "class Twin {\n};\nstruct Local {\n};\n",
        "core/src/io/b.cpp": "class Twin;\nnamespace {\nstruct Local {\n};\n}  // namespace\n",
        "comm/src/mpi/c.hpp": "struct Twin final : Base {\n};\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(code)
    (found,) = find_faults(tmp_path)
    assert "defines Twin, as comm/src/mpi/c.hpp does" in found


def faults_in_package(root, files):
    empty = dict.fromkeys(("__init__.py", "_engine.pyi", "_errors.py", "_job.py", "_translation/__init__.py"), "")
    for name, code in (empty | files).items():
        path = root / "python" / "graft" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code)
    return list(find_faults(root))


@pytest.mark.parametrize(
    "code",
    [
        "import graft._translation.a",
        "from graft._translation.a import A",
        "from graft._translation import a",
        "from .a import A",
        "from . import a",
        "if TYPE_CHECKING:\n    from graft._translation.a import A",
        "def late():\n    from graft._translation.a import A",
        "importlib.import_module('graft._translation.a')",
    ],
)
def test_every_form_of_import_closes_a_cycle(tmp_path, code):
    (found,) = faults_in_package(tmp_path, {"_translation/a.py": "from .b import B", "_translation/b.py": code})
    assert found.startswith("these import each other: ")
    assert set(found.partition(": ")[2].split(" <- ")) == {"graft._translation.a", "graft._translation.b"}


@pytest.mark.parametrize(
    "files",
    [
        {"_a.py": "import graft._b", "_b.py": "import graft._c", "_c.py": "import graft._a"},
        {"__init__.py": "from graft._job import train", "_job.py": "from graft import rank"},
        {"_job.py": "from graft._io.a import A", "_io/a.py": "", "_io/__init__.py": "import graft._job"},
    ],
)
def test_a_cycle_may_lead_through_other_modules_and_packages(tmp_path, files):
    (found,) = faults_in_package(tmp_path, files)
    assert "import each other" in found


@pytest.mark.parametrize(
    ("code", "used"),
    [
        ("from graft._job import Job, Model", "graft._job"),
        ("from .. import _job", "graft._job"),
        ("if TYPE_CHECKING: import graft._job", "graft._job"),
        ("from graft import train", "graft"),
    ],
)
def test_the_translation_may_not_import_what_stands_above_it(tmp_path, code, used):
    (found,) = faults_in_package(tmp_path, {"_translation/a.py": f"import torch\n{code}"})
    assert found.startswith(f"python/graft/_translation/a.py:2: imports {used}, but")


def test_imports_that_point_one_way_pass(tmp_path):
    files = {
        "__init__.py": "from graft import _engine, _job",
        "_job.py": "from graft._translation import a, b",
        "_translation/a.py": "from graft import _engine\nfrom graft._translation import b",
        "_translation/b.py": "import torch\nfrom graft._errors import InputError\n'import graft._job'",
    }
    assert faults_in_package(tmp_path, files) == []
