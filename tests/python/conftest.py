import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from support import ROOT, Workspace, forked_graft, random_graph

# All ranks are on this host, so they need no network.
os.environ.update(OMPI_MCA_btl="self,vader")  # shared memory, by the name that Open MPI 4 and 5 both know
os.environ.update(OMPI_MCA_pml="ob1")  # which spares each start the search for UCX's devices
os.environ.update(UCX_MEM_EVENTS="n")  # nor does UCX patch the allocator as it loads, which doubles a start's time
os.environ.update(OMP_WAIT_POLICY="passive")  # idle threads would spin on the cores that other tests need
# For the scripts that tests start.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "testbed"), os.environ.get("PYTHONPATH")]))


@pytest.fixture(autouse=True, scope="session")
def own_shared_memory():
    """Open MPI names its segments by 15 bits of a job's hash, so now and then two test programs would share one."""
    with tempfile.TemporaryDirectory(dir="/dev/shm", ignore_cleanup_errors=True) as folder:
        os.environ.update(OMPI_MCA_btl_vader_backing_directory=folder)
        yield


@pytest.fixture(autouse=True, scope="session")
def fork_server(own_shared_memory):
    """It starts before any test has changed the environment, which libraries may read as they load."""
    forked_graft()


@pytest.fixture(autouse=True)
def no_empty_openmp_registrations():
    """Ranks that tests kill can leave them. The program removes its own; see cli/src/main.cpp. Python cannot."""
    for path in Path("/dev/shm").glob(f"__KMP_REGISTERED_LIB_*_{os.getuid()}"):
        with suppress(FileNotFoundError):
            if path.stat().st_size == 0 and not Path("/proc", path.name.split("_")[-2]).exists():
                path.unlink()


@pytest.fixture(autouse=True)
def on_the_cpu(request, monkeypatch):
    """Only the tests of the GPU path see a GPU."""
    if request.path.name != "test_gpu.py":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def space(tmp_path):
    """A folder with a small awkward graph and a config for it."""
    return Workspace(tmp_path, random_graph())
