"""The Python package's calls, and how they behave in a process."""

import json
import logging
import shutil
import signal
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from pyg_models import CLASSES, FEATURES, HIDDEN, make, pyg, pyg_data
from safetensors.torch import load_file
from support import ROOT, checkpoint_epochs, epochs_logged, random_graph
from torch_geometric.data import Data

import graft

PRELUDE = """
import copy, os, sys, torch, torch.nn.functional as F, graft
from pyg_models import *
from support import random_graph
data = pyg_data(random_graph())
model = make(lambda: pyg.GCN(FEATURES, HIDDEN, 2, CLASSES))
keys = [sys.argv[1], "plan.drop_ranks=false", "train.epochs=4"]
"""


@pytest.fixture
def data():
    return pyg_data(random_graph())


@pytest.fixture
def keys(space, monkeypatch):
    monkeypatch.chdir(space.folder)
    return {"cluster": space.cluster(1).partition("=")[2], "train.epochs": 6, "threads": 1}


def gcn(**options):
    return make(lambda: pyg.GCN(FEATURES, HIDDEN, 2, CLASSES, **options))


def losses_of(run):
    return [line["loss"] for line in run.metrics]


def script(space, text, ranks=1):
    """The command that runs `text` with `data`, a `model` and `keys` at hand."""
    path = space.folder / "script.py"
    path.write_text(
        f"import sys; sys.path.append({str(ROOT / 'tests' / 'python')!r})" + PRELUDE + textwrap.dedent(text)
    )
    launcher = ["mpirun", "--oversubscribe", "-np", str(ranks)] if ranks > 1 else []
    return [*launcher, sys.executable, path, space.cluster(ranks)]


def test_a_run_is_that_of_the_command_from_any_form_of_data(space, keys):
    expected = space.train("train.epochs=6", "threads=1")
    keys |= {"model": {"layers": 3, "hidden": 19}}
    tensors = {name: torch.as_tensor(array) for name, array in space.graph.items()}
    strided = space.graph | {"x": np.asfortranarray(space.graph["x"]), "y": space.graph["y"].repeat(2)[::2]}
    for data in (
        space.graph,
        tensors | {"x": tensors["x"].to_sparse()},
        strided,
        "graph",
        Path("job.yaml"),
        pyg_data(space.graph),
    ):
        run = graft.train(data, "gcn", keys)
        assert losses_of(run) == expected.losses
        assert run.summary == json.loads((run.output / "summary.json").read_text())
        assert (run.output / "report.html").exists()
    assert len(list(Path("runs").iterdir())) == 6
    logits = graft.predict(space.graph, None, {"model.init_from": run.output})
    np.testing.assert_allclose(logits, space.predict(run.output).logits, atol=1e-5)


def test_evaluate_scores_a_modules_own_weights(data, keys):
    model = gcn()
    run = graft.train(data, model, keys)
    assert graft.evaluate(data, model, keys)["test_accuracy"] == run.metrics[-1]["test_accuracy"]


def test_a_sweep_makes_a_new_module_for_each_run(data, keys):
    def make_model():
        return pyg.GCN(FEATURES, HIDDEN, 2, CLASSES)

    lists = {"train.lr": [0.0, 0.05], "train.seed": [1, 2]}
    sweep = graft.sweep(data, make_model, keys | lists)
    assert [(row["train.lr"], row["runs"]) for row in sweep.table] == [(0.05, 2), (0.0, 2)]
    torch.manual_seed(2)
    alone = graft.train(data, make_model(), keys | {"train.lr": 0.05, "train.seed": 2})
    assert sweep.runs[-1]["test_accuracy"] == pytest.approx(alone.summary["test_accuracy"])
    with pytest.raises(graft.InputError, match="needs a new module"):
        graft.sweep(data, make_model(), keys | lists)


def test_a_module_trains_on_encoded_tables_and_writes_parquet(keys):
    job = ROOT / "examples" / "baseball.yaml"
    facts = graft.info(job)
    model = pyg.GAT(facts.features, 8, 2, facts.outputs, edge_dim=facts.edge_features)
    run = graft.train(job, model, keys)
    saved = {"model.init_from": run.output / "model.safetensors", "predict.format": "parquet", "output": "scores"}
    assert graft.predict(job, model, keys | saved).shape == (facts.vertices, 2)
    assert Path("scores/predictions.parquet").exists()


def test_the_arrays_are_read_where_they_are(data):
    from graft._data import read

    arrays = read(data).arrays
    assert all(np.shares_memory(arrays[name], data[name].numpy()) for name in ("x", "edge_index", "y"))


def test_the_module_ends_as_it_was_with_the_last_weights(space, data, keys):
    model = gcn(norm="batch_norm", cached=True).eval()
    model(data.x[:50], data.edge_index % 50)  # its caches are of another graph
    cache = model.convs[0]._cached_edge_index
    attributes = [dict(vars(module)) for module in model.modules()]
    run = graft.train(data, model, keys)
    added = [vars(module).keys() ^ before.keys() for module, before in zip(model.modules(), attributes, strict=True)]
    assert set().union(*added) == {"_graft_notes"}  # how its data was prepared
    assert model.convs[0]._cached_edge_index is cache
    assert not any(module.training for module in model.modules())
    torch.testing.assert_close(model.state_dict(), load_file(run.output / "model.safetensors"))

    # Its weights suit a fresh module and the built-in model alike.
    logits = graft.predict(data, model, {"output": "scores"})
    assert (space.folder / "scores" / "predictions.csv").exists()
    weights = {"model.init_from": run.output / "model.safetensors"}
    torch.testing.assert_close(graft.predict(data, gcn(norm="batch_norm"), weights), logits)
    built_in = {"model.hidden": HIDDEN, "model.norm": "batch"}
    torch.testing.assert_close(graft.predict(data, "gcn", weights | built_in), logits)


def test_a_loss_an_optimizer_and_a_callback_are_as_in_a_plain_loop(data, keys):
    model, twin = gcn(), gcn()
    loss = torch.nn.CrossEntropyLoss(weight=torch.arange(1.0, CLASSES + 1), label_smoothing=0.1)
    optimizers = [torch.optim.AdamW(one.parameters(), lr=0.02) for one in (model, twin)]
    schedulers = [torch.optim.lr_scheduler.StepLR(one, 2) for one in optimizers]

    def on_epoch(metrics):
        schedulers[0].step()
        return metrics["epoch"] == 4

    keys |= {"train.metrics": ["loss", "accuracy"]}
    run = graft.train(data, model, keys, loss=loss, optimizer=optimizers[0], on_epoch=on_epoch)
    assert len(run.metrics) == 4 and run.summary["stopped_early"]
    for line in run.metrics:
        twin.zero_grad()
        expected = loss(twin(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask])
        expected.backward()
        assert (line["loss"], line["lr"]) == pytest.approx((expected.item(), schedulers[1].get_last_lr()[0]), 1e-4)
        optimizers[1].step()
        schedulers[1].step()
    validation = loss(twin(data.x, data.edge_index)[data.val_mask], data.y[data.val_mask])
    assert run.metrics[-1]["val_loss"] == pytest.approx(validation.item(), 1e-4)


def rms_prop(parameters):
    return torch.optim.RMSprop(parameters, lr=0.01, momentum=0.5)


@pytest.mark.parametrize("optimizer", [None, rms_prop])
def test_a_resumed_run_is_the_unbroken_one(data, keys, optimizer):
    whole = graft.train(data, gcn(dropout=0.3), keys | {"output": "whole"}, optimizer=optimizer)
    graft.train(data, gcn(dropout=0.3), keys | {"train.epochs": 3}, optimizer=optimizer)
    with pytest.raises(graft.InputError, match=r"optimizer|RMSprop"):
        graft.train(data, gcn(dropout=0.3), keys | {"train.resume": True}, optimizer=None if optimizer else rms_prop)
    resumed = graft.train(data, gcn(dropout=0.3), keys | {"train.resume": True}, optimizer=optimizer)
    assert losses_of(resumed) == losses_of(whole)


def test_a_stored_checkpoint_with_an_optimizers_state(keys):
    formats = ROOT / "tests" / "formats"
    shutil.copytree(formats / "own-optimizer", "run")
    expected = json.loads(Path("run/losses.json").read_text())
    run = graft.train(formats / "v2" / "job.yaml", None, ["output=run", "train.resume=true"], optimizer=rms_prop)
    assert losses_of(run) == pytest.approx(expected, 1e-4)


def test_partition_and_info(space, data, keys):
    facts = graft.info(data)
    assert (facts.vertices, facts.edges, facts.outputs, facts.task) == (300, data.num_edges, CLASSES, "multiclass")
    assert str(graft.info("graph")) == space.graft("info", "graph").stdout

    plan = graft.partition(data, gcn(), parts=3, out="three")
    assert plan.parts.bincount().tolist() == [rank["owned"] for rank in plan.plan["ranks"]]
    stored = graft.partition(data, gcn(), parts=1).output
    on_plan = graft.train(data, gcn(), {"plan.path": stored, "train.epochs": 6})
    assert losses_of(on_plan) == pytest.approx(losses_of(graft.train(data, gcn(), keys)), 1e-5)


def test_one_number_for_each_vertex(data, keys):
    class Regressor(pyg.GraphSAGE):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index).squeeze(-1)

    data.y = data.x[:, 0] / 3
    model = make(lambda: Regressor(FEATURES, HIDDEN, 2, 1))
    expected = F.mse_loss(model(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask])
    assert losses_of(graft.train(data, model, keys))[0] == pytest.approx(expected.item(), 1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: {"overrides": {"train.epoch": 3}}, "train.epochs"),
        (lambda data: {"overrides": {"model.hidden": 3}}, "built-in models"),
        (lambda data: {"overrides": {"dataset.path": "graph"}}, "keep one"),
        (lambda data: {"overrides": {"train.lr": 0.1}, "optimizer": rms_prop}, "in your optimizer"),
        (lambda data: {"optimizer": rms_prop(gcn().parameters())}, "not the model's"),
        (lambda data: {"loss": lambda scores, y: scores}, "one number"),
        (lambda data: {"data": [data]}, "is a list"),
        (lambda data: {"data": {"x": data.x, "y": data.y}}, "edge_index is missing"),
        (lambda data: {"data": data.to_dict() | {"y": data.y[:5]}}, "data.y: the shape"),
        (lambda data: {"data": data.update({"edge_index": data.edge_index.repeat(1, 2)})}, "merge_weights"),
        (lambda data: {"data": data.to_heterogeneous()}, "the relations"),
        (lambda data: {"model": "gnc"}, "gcn"),
        (lambda data: {"model": pyg.GCN}, "an instance"),
        (lambda data: {"model": gcn().double()}, "float"),
        (lambda data: {"model": pyg.GCN(FEATURES + 1, 4, 2, CLASSES)}, "13 features"),
        (lambda data: {"model": pyg.GCN(FEATURES, 4, 2, CLASSES - 1)}, "the labels need 5"),
    ],
)
def test_bad_input(data, keys, change, message):
    with pytest.raises(graft.InputError, match=message):
        graft.train(**{"data": data, "model": gcn(), "overrides": keys} | change(data))


def test_output_goes_through_logging_and_a_bar(data, keys, caplog, capfd):
    data.edge_index = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    with caplog.at_level(logging.INFO, "graft"):
        graft.train(data, gcn(), keys, progress=False)
    assert capfd.readouterr() == ("", "")
    assert "Predicted epoch time" in caplog.text
    assert any("one way" in record.message and record.levelno == logging.WARNING for record in caplog.records)
    graft.train(data, gcn(), keys)
    assert "6/6" in capfd.readouterr().err


def test_the_bar_ends_with_the_epochs_that_graft_has_chosen(data, keys, capfd):
    del keys["train.epochs"]
    epochs = len(
        graft.train(
            Data(x=data.x, edge_index=data.edge_index, edge_label=data.y[data.edge_index[0]]), "sage", keys
        ).metrics
    )
    assert epochs < 200 and f"{epochs}/{epochs}" in capfd.readouterr().err


def test_an_exception_of_a_rank_that_is_alone_is_raised_as_it_is(data, keys):
    with pytest.raises(ZeroDivisionError):
        graft.train(data, gcn(), keys, on_epoch=lambda metrics: 1 / (3 - metrics["epoch"]) < 0)
    assert len(graft.train(data, gcn(), keys).metrics) == 6


def test_what_a_notebook_may_do(space, data, keys, caplog):
    model = gcn()
    assert (
        len(graft.train(data, model, keys | {"train.patience": None}, on_epoch=lambda line: line["loss"]).metrics) == 6
    )
    with graft.Session(data, model, keys) as session, torch.inference_mode():
        out = session.evaluation_pass()
        for _ in range(2):
            torch.testing.assert_close(graft.predict(data, model, keys | {"output": None})[out.vertices], out.scores)

    graft.predict("graph", model, keys)
    assert "the data repeats" in caplog.text
    with pytest.raises(graft.InputError, match="requires_grad of its 'convs"):
        graft.train(data, model, keys, on_epoch=lambda line: model.convs[0].requires_grad_(False))


def test_the_process_is_left_as_it_was(space):
    (space.folder / "guest.py").write_text(
        textwrap.dedent("""
        import os, signal, subprocess, sys, numpy as np, torch
        def state():
            handlers = [signal.getsignal(one) for one in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)]
            caught = [line for line in open("/proc/self/status") if line.startswith("SigCgt")]
            return (torch.get_num_threads(), torch.get_rng_state().tolist(), torch.is_grad_enabled(), handlers,
                    int(caught[0].split()[1], 16) % 2**31, dict(vars(torch.Tensor)), dict(vars(torch.nn.functional)))
        before = state()
        import graft
        assert state() == before and "torch_geometric" not in sys.modules
        graft.train("graph", "gcn", {"threads": 1, "train.epochs": 2})
        assert state() == before
        subprocess.run(["mpirun", "-np", "1", "true"], check=True)
        """)
    )
    space.call([sys.executable, "guest.py"])


@pytest.mark.parametrize(
    ("before", "message"),
    [("torch.__version__ = '1.0.0'", "built for torch"), ("os.environ['PMI_SIZE'] = '2'", "launcher of another MPI")],
)
def test_another_torch_or_mpi_is_named_at_import(space, before, message):
    assert message in space.call([sys.executable, "-c", f"import os, torch; {before}; import graft"], 1).stderr


def test_ctrl_c_saves_the_run_and_raises(space):
    text = """
    try:
        graft.train(data, model, [*keys, "train.epochs=1000000", "output=run"])
    except KeyboardInterrupt:
        print("and on", len(graft.train(data, model, keys).metrics))
    """
    with space.start(script(space, text)) as job:
        job.wait_until(lambda: epochs_logged(space.folder / "run") > 3)
        job.process.send_signal(signal.SIGINT)
        assert job.wait() == 0 and job.stdout == "and on 4\n"
    assert checkpoint_epochs(space.folder / "run")[-1] == epochs_logged(space.folder / "run")


def test_job_after_job_on_three_ranks_beside_mpi4py(space):
    pytest.importorskip("mpi4py")
    text = """
    import pytest
    from mpi4py import MPI
    world = MPI.COMM_WORLD
    assert (graft.rank(), graft.size()) == (world.rank, 3)
    own = data if world.rank == 0 else None

    def penalised(scores, y):
        return F.cross_entropy(scores, y) + trained.convs[0].lin.weight.square().sum()

    for loss in (
        F.cross_entropy,
        penalised,
        lambda scores, y: F.cross_entropy(scores, y, reduction="sum") / 50,
        lambda scores, y: F.cross_entropy(scores, y, torch.arange(1.0, 6)) + penalised(scores, y),
        lambda scores, y: F.cross_entropy(scores, y, reduction="none").topk(30).values.mean(),
        lambda scores, y: (F.cross_entropy(scores, y, reduction="none") * data.x[data.train_mask, 0].abs()).mean(),
    ):
        trained = copy.deepcopy(model)
        seen = []
        run = graft.train(own, trained, keys, loss=loss, optimizer=lambda own: torch.optim.SGD(own, lr=0.1),
                          on_epoch=lambda metrics: seen.append(world.allreduce(1)))
        assert seen == [3] * 4
        result, trained = trained, copy.deepcopy(model)
        optimizer = torch.optim.SGD(trained.parameters(), lr=0.1)
        for line in run.metrics:
            optimizer.zero_grad()
            value = loss(trained(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask])
            value.backward()
            optimizer.step()
            assert line["loss"] == pytest.approx(value.item(), 1e-4)
        torch.testing.assert_close(result.state_dict(), trained.state_dict())

    with pytest.raises(graft.InputError, match="is missing"):
        graft.train({"x": data.x}, model, keys)
    with pytest.raises(graft.InputError, match="rank 1: the model is 7"):
        graft.train(own, 7 if world.rank == 1 else model, keys)
    with pytest.raises(KeyError), graft.Session(own, model, keys):
        raise KeyError

    # Ranks that the plan leaves out, rank 0 among them, end with the weights too.
    if world.rank == 0:
        with open("uneven.yaml", "w") as file:
            file.write("ranks: [{dense_gflops: 0.01, mbit: 0.01, count: 2}, {dense_gflops: 9, mbit: 0.01}]")
    sums = []
    run = graft.train(own, model, ["cluster=uneven.yaml", "train.epochs=3"],
                      on_epoch=lambda _: sums.append(model.convs[0].bias.sum().item()))
    assert [rank["owned"] for rank in run.summary["ranks"]] == [0, 0, 300]
    assert world.allgather(sums)[0] == world.allgather(sums)[2]
    assert len(set(world.allgather(model.convs[0].bias.sum().item()))) == 1
    """
    space.call(script(space, text, ranks=3))


def test_a_module_with_its_own_optimizer_goes_on_after_a_new_plan(space):
    space.write_yaml("stale.yaml", {"ranks": [{"dense_gflops": rate, "mbit": 1000} for rate in (10, 1e6)]})
    text = """
    import pathlib, time, pytest
    epochs, replanned = [], []

    def is_replanned():
        return any(pathlib.Path("run").glob("cluster-*.yaml"))

    def slow_down(module, arguments):
        time.sleep(0.1 if graft.rank() == 1 and len(epochs) > 10 and not is_replanned() else 0)

    def on_epoch(metrics):
        epochs.append(metrics)
        replanned.extend([metrics] if is_replanned() else [])
        return len(replanned) == 3 or len(epochs) == 600

    def run_with(model, *more, **options):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
        return graft.train(data, model, [*keys, *more], optimizer=optimizer, **options)

    twin = copy.deepcopy(model)
    model.register_forward_pre_hook(slow_down)
    run = run_with(model, "cluster=stale.yaml", "train.epochs=100000", "output=run", on_epoch=on_epoch)
    assert run.summary["replans"]
    steady = run_with(twin, f"train.epochs={len(epochs)}", "plan.adapt=false")
    assert [line["loss"] for line in run.metrics] == pytest.approx([line["loss"] for line in steady.metrics], 1e-4)
    """
    space.call(script(space, text, ranks=2))


@pytest.mark.parametrize(
    "text",
    [
        "graft.train(data, model, keys, on_epoch=lambda metrics: broken())",
        "with graft.Session(data, model, keys) as session: broken(); session.train_pass(); session.sum(1)",
        "broken(); graft.train(data, model, keys)",
    ],
    ids=["in a callback", "in a session", "between jobs"],
)
def test_an_exception_on_one_rank_ends_all_with_its_traceback(space, text):
    broken = "def broken():\n    assert graft.rank() != 1, 'only here'\n"
    errors = space.call(script(space, broken + text, ranks=2), status=1).stderr
    assert "in broken" in errors and errors.count("AssertionError: only here") == 1


@pytest.mark.parametrize("name", ["pyg_model.py", "pyg_script.py"])
def test_the_example(space, name):
    result = space.call([sys.executable, ROOT / "examples" / name])
    assert float(result.stdout.split()[-1]) > 0.8
