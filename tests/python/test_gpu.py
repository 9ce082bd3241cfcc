"""The GPU path against the processor's: on emulated GPUs everywhere, and on real ones where there are any."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import (
    ROOT,
    Run,
    epochs_logged,
    only_error,
    ragged_cluster,
    random_graph,
    torchrun,
    with_edge_features,
    with_relations,
    with_weights,
)

CPU_BUILD = ROOT / "build" / "cpu" / "bin" / "graft"
# A GPU that fails the doctor's check counts too, so that the tests fail on it and do not skip.
REAL_GPUS = subprocess.run(["graft", "doctor"], capture_output=True, text=True, check=False).stdout.count(" cuda:")
needs_gpu = pytest.mark.skipif(not REAL_GPUS, reason="needs a GPU, and a build for CUDA")


@pytest.fixture(params=["emulated", pytest.param("real", marks=needs_gpu)])
def space(request, space, monkeypatch):
    if request.param == "emulated":
        monkeypatch.setenv("GRAFT_EMULATE_GPUS", "2")
    else:
        space.may_fork = False  # CUDA starts as it does for a user
        monkeypatch.delenv("OMPI_MCA_btl")  # so that ranks may use smcuda
    return space


only_emulated = pytest.mark.parametrize("space", ["emulated"], indirect=True)


def fast_cluster(space, ranks):
    """Rows that are packed go through the host, and on these links none are."""
    return f"cluster={space.write_yaml('fast.yaml', ragged_cluster(ranks, speed=20_000))}"


def devices(run):
    return [rank["device"].partition(":")[0].split()[0] for rank in run.summary["ranks"]]


@pytest.mark.parametrize(
    ("density", "model"),
    [
        (1, ["model.type=gcn", "model.hidden=40"]),
        (0.05, ["model.type=sage", "model.input_dropout=0.3", "model.norm=batch"]),
        (1, ["model.type=gat", "model.heads=2", "model.hidden=20"]),
        (1, ["model.type=gin", "model.norm=layer", "train.weight_decay=0.01"]),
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


@pytest.mark.parametrize(
    "model",
    [
        ["model.type=gatv2", "train.optimizer=adamw", "train.weight_decay=1", "train.clip_grad_norm=0.1"],
        ["model.type=gcnii"],
        ["model.type=appnp", "model.hops=2"],
        ["model.type=sage", "model.aggr=max", "model.jk=max", "model.pre_layers=1", "model.linear_residual=true"],
    ],
)
def test_the_further_models_and_their_assessment(space, model):
    space.use(with_edge_features(random_graph(classes=2)))
    expected, run = space.train(*model, "device=cpu"), space.train(*model, "device=[cpu,cuda]", ranks=2)
    np.testing.assert_allclose(run.losses, expected.losses, rtol=1e-3)
    assert run.summary["test_average_precision"] == pytest.approx(expected.summary["test_average_precision"], rel=1e-2)


@pytest.mark.parametrize("path", [["comm.cuda_aware=false"], ["comm.cuda_aware=auto"], ["comm.compress=bf16"]])
def test_ranks_that_share_a_gpu_exchange_and_relay_in_chunks(space, path):
    space.use(random_graph(vertices=2000))
    is_direct = path == ["comm.cuda_aware=auto"]
    if is_direct and "GRAFT_EMULATE_GPUS" in os.environ:
        path = ["comm.cuda_aware=true"]  # an emulated GPU has a stand-in for such an MPI
    settings = [*path, "model.hidden=128", "plan.replicate=false", "train.epochs=4"]
    for ranks in (2, 4):
        cluster = fast_cluster(space, ranks) if is_direct else space.cluster(ranks)
        run = space.train(*settings, cluster, "device=cuda", ranks=ranks)
        assert devices(run) == ["cuda"] * ranks
        np.testing.assert_allclose(
            run.losses, space.train(*settings, cluster, "device=cpu", ranks=ranks).losses, rtol=1e-3
        )


@pytest.mark.parametrize("task", ["two classes", "multilabel", "regression"])
def test_the_metrics_that_a_gpu_counts_are_the_cpus(space, task):
    graph = random_graph(vertices=900, classes=2)
    targets = np.where(np.arange(2700).reshape(900, 3) % 11 == 0, np.nan, graph["x"][:, :3])
    labels = {"two classes": graph["y"], "multilabel": np.heaviside(targets, 0), "regression": targets}
    space.use(graph | {"y": labels[task]})
    on_gpu, on_cpu = (space.train(f"device={device}", "train.epochs=2").metrics[-1] for device in ("cuda", "cpu"))
    for name in on_cpu.keys() - {"train_seconds", "eval_seconds"}:
        assert on_gpu[name] == pytest.approx(on_cpu[name], rel=1e-3), name


def gpu_cluster(space, gpus, cpus):
    """The GPUs are one host, and so one island. The CPUs are far away."""
    ranks = [{"count": gpus, "host": "box", "device": "cuda", "dense_gflops": 0.1, "mbit": 10_000, "copy_mbit": 10_000}]
    cluster = {"ranks": ranks + [{"dense_gflops": 0.1, "mbit": 5}] * cpus}
    return f"cluster={space.write_yaml('gpus.yaml', cluster)}", f"device={['cuda'] * gpus + ['cpu'] * cpus}"


@pytest.mark.parametrize("cpus", [0, 1])
def test_an_island_of_gpus_sums_through_nccl(space, cpus):
    is_emulated = "GRAFT_EMULATE_GPUS" in os.environ
    if not is_emulated and REAL_GPUS < 2:
        pytest.skip("needs two GPUs")
    space.program = "custom_graft"  # which has the stand-ins
    model = ["model.type=sage", "model.norm=batch", "train.epochs=4"]
    run = space.train(*model, *gpu_cluster(space, 2, cpus), ranks=2 + cpus)
    np.testing.assert_allclose(run.losses, space.train(*model, "device=cpu").losses, rtol=1e-3)
    if is_emulated and cpus == 0:
        calls = [path.read_bytes().partition(b"\n")[0] for path in space.folder.glob("nccl-*/0-1-*")]
        parameters = 2 * (13 * 19 + 19 * 19 + 19 * 5) + 43 + 4 * 19
        assert calls.count(f"all-reduce of {parameters}".encode()) == 4  # one bucket an epoch


@only_emulated
def test_a_network_error_in_nccl_ends_the_job(space):
    space.program = "custom_graft"
    arguments = ["train", space.config, *gpu_cluster(space, 2, 0), "train.epochs=1000000", "output=out"]
    with space.start(space.command(*arguments, ranks=2)) as job:
        job.wait_until(lambda: epochs_logged(space.folder / "out") > 1)
        (space.folder / "nccl-is-cut-off").touch()
        assert job.wait(60) == 1
    assert "NCCL failed (a network error)" in only_error(job)


@only_emulated
def test_gpus_under_torchrun_sum_through_nccl(space):
    space.program = "custom_graft"
    space.call(
        [*torchrun(3), "--no-python", space.program, "train", space.config, *gpu_cluster(space, 2, 1), "output=out"]
    )
    run = Run(space.folder / "out", "", "")
    np.testing.assert_allclose(run.losses, space.train("device=cpu").losses, rtol=1e-3)
    assert devices(run) == ["cuda", "cuda", "cpu"] and list(space.folder.glob("nccl-*/0-1-*"))


def test_a_module_that_is_attached_under_torchrun(space):
    script = ROOT / "tests" / "python" / "attached_on_ranks.py"
    space.call([*torchrun(2), script, "gcn,gat,hgt,vgae", space.cluster(2), "device=[cuda,cpu]"])


def test_batches_on_a_gpu_are_those_on_the_cpu(space):
    keys = ["model.type=sage", "train.batch_size=32", "train.fanout=[3,3]", "train.epochs=3"]
    run = space.train(*keys, "device=[cuda,cpu]", ranks=2)
    np.testing.assert_allclose(run.losses, space.train(*keys, "device=cpu").losses, rtol=1e-3)


def synchronisations():
    """FILE:LINE of each in the sources, which a pack does not have."""
    sources = sorted((ROOT / "runtime" / "src").rglob("*.?pp"))
    lines = ((path.name, *line) for path in sources for line in enumerate(path.read_text().splitlines(), 1))
    return [f"{name}:{number}" for name, number, text in lines if re.search(r"gpu_?->(await|after)\(", text)]


@only_emulated
@pytest.mark.skipif(not synchronisations(), reason="needs the sources")
def test_the_emulator_notices_the_loss_of_any_synchronisation(space, monkeypatch):
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "3")
    job = ["train", space.config, "output=out", "overwrite=true", "plan.replicate=false"]
    job += ["plan.relay=false", "train.epochs=6", "model.type=sage", "model.norm=batch"]
    routes = [[space.cluster(4), "comm.cuda_aware=false"], [fast_cluster(space, 4), "comm.cuda_aware=true"]]

    def losses(route):
        command = space.quick_command(*job, *route, ranks=4)
        result = subprocess.run(command, cwd=space.folder, capture_output=True, timeout=120, check=False)
        return Run(space.folder / "out", "", "").losses if result.returncode == 0 else None

    expected = [losses(route) for route in routes]
    assert expected[0] is not None and expected[1] == pytest.approx(expected[0], rel=1e-5)

    def is_noticed(site):
        monkeypatch.setenv("GRAFT_EMULATE_WITHOUT", site)
        # Some show only if a peer's rows come at the wrong moment.
        return any(losses(route) != whole for _ in range(4) for route, whole in zip(routes, expected, strict=True))

    assert not is_noticed("nowhere.cpp:1"), "the losses differ with nothing left out"
    assert len(synchronisations()) >= 12 and [site for site in synchronisations() if not is_noticed(site)] == []


def test_a_module_from_python_runs_on_a_gpu(space):
    if not importlib.util.find_spec("graft"):
        pytest.skip("needs the Python package")
    script = ROOT / "tests" / "python" / "models_on_a_gpu.py"
    space.call(["mpirun", "--oversubscribe", "-np", "2", sys.executable, script, space.cluster(2)])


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


@pytest.mark.parametrize(
    "keys",
    [
        ["link.negatives=2", "link.batch_size=400"],
        ["link.decoder=mlp", "link.loss=softmax", "model.embedding=4"],
        ["model.type=lightgcn", "model.embedding=8", "link.loss=bpr"],
    ],
)
def test_links_on_a_gpu_are_those_on_the_cpu(space, keys):
    keys = ["dataset.task=link", "train.metrics=[roc_auc,mrr]", "train.epochs=3", *keys]
    expected, run = space.train(*keys, "device=cpu"), space.train(*keys, ranks=3)
    np.testing.assert_allclose(run.losses, expected.losses, rtol=1e-3)
    assert run.summary["test_mrr"] == pytest.approx(expected.summary["test_mrr"], abs=0.01)
    on_gpu, on_cpu = (
        space.predict(run.weights, "predict.top_k=2", *device).table("recommendations.csv")
        for device in ([], ["device=cpu"])
    )
    np.testing.assert_allclose(*([float(row["score"]) for row in table] for table in (on_gpu, on_cpu)), atol=1e-4)


@pytest.mark.parametrize(
    "keys",
    [
        ["model.type=rgcn", "model.bases=2"],
        ["model.type=gat", "model.by_relation=true"],
        ["model.type=rgcn", "dataset.task=link", "link.decoder=distmult", "train.metrics=mrr"],
    ],
)
def test_relations_on_a_gpu_are_those_on_the_cpu(space, keys):
    space.use(with_relations(random_graph()))
    keys = [*keys, "train.epochs=4"]
    np.testing.assert_allclose(space.train(*keys, ranks=3).losses, space.train(*keys, "device=cpu").losses, rtol=1e-3)
