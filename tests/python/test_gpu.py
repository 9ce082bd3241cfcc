"""The GPU path against the processor's: on emulated GPUs everywhere, and on real ones where there are any."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from support import ROOT, Run, random_graph, with_weights

CPU_BUILD = ROOT / "build" / "cpu" / "bin" / "graft"
# A GPU that fails the doctor's check counts too, so that the tests fail on it and do not skip.
REAL_GPUS = subprocess.run(["graft", "doctor"], capture_output=True, text=True, check=False).stdout.count(" cuda:")
needs_gpu = pytest.mark.skipif(not REAL_GPUS, reason="needs a GPU, and a build for CUDA")


@pytest.fixture(params=["emulated", pytest.param("real", marks=needs_gpu)])
def space(request, space, monkeypatch):
    if request.param == "emulated":
        monkeypatch.setenv("GRAFT_EMULATE_GPUS", "1")
    return space


def devices(run):
    return [rank["device"].partition(":")[0].split()[0] for rank in run.summary["ranks"]]


@pytest.mark.parametrize(
    ("density", "model"),
    [
        (1, ["model.type=gcn", "model.hidden=40"]),
        (0.05, ["model.type=sage", "model.input_dropout=0.3", "model.norm=batch"]),
        (1, ["model.type=gat", "model.heads=2", "model.hidden=20"]),
        (1, ["model.type=gin", "model.norm=layer"]),
    ],
)
def test_a_gpu_alone_and_beside_cpus_gives_the_cpus_losses(space, density, model):
    space.use(with_weights(random_graph(vertices=900, density=density)))
    expected = space.train(*model, "device=cpu").losses
    gpus = int(os.environ.get("GRAFT_EMULATE_GPUS", REAL_GPUS))
    for ranks in (1, 3):
        run = space.train(*model, ranks=ranks)
        np.testing.assert_allclose(run.losses, expected, rtol=1e-3)
        assert devices(run) == ["cuda" if rank < gpus else "cpu" for rank in range(ranks)]


@pytest.mark.parametrize("path", [["comm.cuda_aware=false"], ["comm.cuda_aware=auto"], ["comm.compress=bf16"]])
def test_ranks_that_share_a_gpu_exchange_and_relay_in_chunks(space, path):
    space.use(random_graph(vertices=2000))
    if path == ["comm.cuda_aware=auto"] and "GRAFT_EMULATE_GPUS" in os.environ:
        path = ["comm.cuda_aware=true"]  # any MPI takes an emulated GPU's memory
    settings = [*path, "model.hidden=128", "plan.replicate=false", "train.epochs=4"]
    for ranks in (2, 4):
        run = space.train(*settings, "device=cuda", ranks=ranks)
        assert devices(run) == ["cuda"] * ranks
        np.testing.assert_allclose(run.losses, space.train(*settings, "device=cpu", ranks=ranks).losses, rtol=1e-3)


def test_a_run_repeats_and_resumes_and_predicts_on_another_device(space):
    whole = space.train("device=cuda")
    assert space.train("device=cuda").losses == whole.losses
    for device, epochs in (("cuda", 3), ("cpu", 6), ("cuda", 10)):
        space.train("output=out", "train.resume=true", f"device={device}", f"train.epochs={epochs}")
    np.testing.assert_allclose(Run(space.folder / "out", "", "").losses, whole.losses, rtol=1e-3)
    on_gpu, on_cpu = (
        space.predict(whole.weights, f"device={device}", "predict.embeddings=1", ranks=2)
        for device in ("[cpu,cuda]", "cpu")
    )
    np.testing.assert_allclose(on_gpu.logits, on_cpu.logits, rtol=1e-3, atol=1e-4)


def test_custom_layers_and_own_loops_run_on_a_gpu(space):
    space.program = "custom_layer"
    space.config = ROOT / "examples" / "custom_layer" / "config.yaml"
    short = ["train.epochs=5", "dataset.generate.vertices=500"]
    np.testing.assert_allclose(space.train(*short, ranks=2).losses, space.train(*short, "device=cpu").losses, rtol=1e-3)
    space.program = "own_loop"
    text = space.graft(
        ROOT / "examples" / "own_loop" / "config.yaml", "output=out", "device=cuda", space.cluster(2), ranks=2
    ).stdout
    assert float(text.partition("test accuracy")[2]) > 0.8


def test_the_profiler_measures_a_gpu_and_the_doctor_checks_it(space):
    space.graft("profile", "--out", "measured.yaml", "device=[cuda, cpu]", ranks=2)
    first, second = (space.folder / "measured.yaml").read_text().split("- {")[1:3]
    assert all(key in first and key not in second for key in ("device: cuda", "copy_mbit"))
    assert "all kernels match the reference" in space.graft("doctor", ranks=2).stdout


@needs_gpu
def test_compute_sanitizer_finds_nothing(space):
    if "GRAFT_EMULATE_GPUS" in os.environ or not shutil.which("compute-sanitizer"):
        pytest.skip("needs a real GPU and compute-sanitizer")
    train = ["compute-sanitizer", "--error-exitcode=9", "--report-api-errors=no", "graft", "train", space.config]
    settings = [space.cluster(2), "device=cuda", "train.epochs=2", "model.type=gat", "model.hidden=20"]
    assert "0 errors" in space.call(["mpirun", "--oversubscribe", "-np", "2", *train, *settings]).stdout


def test_builds_with_and_without_cuda_work_in_one_job(space):
    if "no CUDA" in space.graft("--version").stdout or not CPU_BUILD.exists():
        pytest.skip("needs both builds")
    train = ["train", space.config, space.cluster(2), "output=out"]
    space.call(
        ["mpirun", "--oversubscribe", "-np", "1", "graft", *train, ":", "-np", "1", CPU_BUILD, *train, "device=cpu"]
    )
    run = Run(space.folder / "out", "", "")
    assert devices(run) == ["cuda", "cpu"]
    np.testing.assert_allclose(run.losses, space.train("device=cpu").losses, rtol=1e-3)


def test_asking_for_a_gpu_that_is_not_there_names_the_rank(space, monkeypatch):
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "0")
    assert "rank 1 on" in space.refusal("device=[cpu, cuda]", ranks=2)
