"""The examples of the C++ API, the installed package, and what the program says about itself."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, Run, ragged_cluster

EXAMPLES = ROOT / "examples"


def test_a_custom_layer_with_its_own_option(space):
    space.program, space.config = "custom_layer", EXAMPLES / "custom_layer" / "config.yaml"
    short = ["train.epochs=5", "dataset.generate.vertices=500"]
    alone = space.train(*short).losses
    np.testing.assert_allclose(space.train(*short, ranks=3).losses, alone, rtol=1e-4)
    assert space.train(*short, "model.options.step=0.5").losses != alone
    assert "this model has step" in space.refusal("model.options.stpe=1", ranks=2)
    assert "model.options.step is 'big'; expected a number" in space.refusal("model.options.step=big")


def test_an_own_loop_gives_the_same_losses_on_any_ranks(space):
    space.program = "own_loop"
    slow = space.write_yaml("slow.yaml", {"ranks": [{"count": 2, "dense_gflops": 0.5, "mbit": 0.3}]})
    plans = [(1, []), (3, [space.cluster(3)]), (2, [f"cluster={slow}"])]  # the last would defer gradients
    outputs = [
        space.graft(EXAMPLES / "own_loop" / "config.yaml", "output=out", *plan, ranks=ranks).stdout
        for ranks, plan in plans
    ]
    alone, *others = (
        [float(line.split()[-1]) for line in text.splitlines() if line.startswith(("epoch", "test"))]
        for text in outputs
    )
    assert alone[-2] < alone[0] / 2
    assert alone[-1] > 0.8
    for figures in others:
        np.testing.assert_allclose(figures, alone, rtol=1e-2)
    space.program = "graft"
    space.graft(
        "predict", EXAMPLES / "own_loop" / "config.yaml", "output=out", "model.init_from=out/own_loop.safetensors"
    )
    space.graft("import", EXAMPLES / "own_loop" / "config.yaml", "--out", "data")
    labels, tested = (np.load(space.folder / "data" / name) for name in ("y.npy", "test_mask.npy"))
    right = np.load(space.folder / "out" / "logits.npy").argmax(axis=1) == labels
    assert right[tested].mean() == pytest.approx(others[-1][-1], abs=0.005)


@pytest.mark.parametrize("aggregation", ["gcn", "sage"])
def test_the_residual_model(space, aggregation):
    space.program = "residual_gnn"
    model = ["model.type=residual", f"model.options.aggregation={aggregation}", "model.dropout=0.2"]
    alone = space.train(*model).losses
    assert alone[-1] < alone[0]
    np.testing.assert_allclose(space.train(*model, ranks=3).losses, alone, rtol=1e-3)


def test_the_partitioner_needs_neither_libtorch_nor_mpi(space):
    libraries = space.call(["ldd", shutil.which("partitioner")]).stdout
    assert "torch" not in libraries
    assert "libmpi" not in libraries
    drawn = space.call(["partitioner", space.write_yaml("two.yaml", ragged_cluster(2))]).stdout.partition("predicted")[
        0
    ]
    assert drawn.count("1") > 1.5 * drawn.count("0") > 0  # rank 1 is twice as fast
    assert "nowhere" in space.call(["partitioner", "nowhere"], status=2).stderr


@pytest.mark.parametrize(
    ("ranks", "printed"), [(1, "sum 0; gathered 0\n"), (4, "2 islands; sum 6; gathered 0 1 1 2 2 2 3 3 3 3")]
)
def test_the_collectives_need_no_libtorch(space, ranks, printed):
    assert "torch" not in space.call(["ldd", shutil.which("collectives")]).stdout
    space.program = "collectives"
    assert printed in space.graft(space.write_yaml("sites.yaml", ragged_cluster(ranks)), ranks=ranks).stdout


def test_copied_examples_build_against_an_installation_that_was_moved(space):
    build = Path(os.environ["GRAFT_BUILD"])
    space.call(["cmake", "--install", build, "--prefix", space.folder / "first"])
    prefix = (space.folder / "first").rename(space.folder / "moved")
    for path in prefix.rglob("*.cmake"):
        assert str(ROOT) not in path.read_text(), path
    assert space.call([prefix / "bin" / "graft", "--version"]).stdout.startswith("graft ")
    without = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Torch", "MPI")]
    for name, options in {"custom_layer": [], "partitioner": without, "collectives": without[:1]}.items():
        shutil.copytree(EXAMPLES / name, space.folder / name)
        space.call(["cmake", "-S", name, "-B", f"{name}/build", f"-DCMAKE_PREFIX_PATH={prefix}", *options])
        space.call(["cmake", "--build", f"{name}/build"])
    project = space.folder / "collectives" / "CMakeLists.txt"
    project.write_text(project.read_text().replace("COMPONENTS comm", "COMPONENTS com"))
    assert "no component com;" in space.call(["cmake", "collectives/build"], status=1).stderr
    assert "predicted" in space.call(["partitioner/build/partitioner"]).stdout
    space.program, space.config = "custom_layer/build/custom_layer", space.folder / "custom_layer" / "config.yaml"
    losses = space.train(ranks=2).losses
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("name, metric, sign", [("churn", "test_roc_auc", 1), ("ratings", "test_rmse", -1)])
def test_the_shop_goes_from_tables_to_answers_as_its_comments_say(space, name, metric, sign):
    shutil.copytree(EXAMPLES, space.folder / "examples")
    lines = (EXAMPLES / f"{name}.yaml").read_text().splitlines()
    space.call(["bash", "-ec", "\n".join(line[1:] for line in lines if line.startswith("#   "))])
    run = Run(space.folder / "runs" / name, "", "")
    assert sign * (run.summary[metric] - run.summary["without_graph"][metric]) > 0.1
    assert len(run.predictions) == 2


def test_every_command_has_help_with_an_example(space):
    commands = [
        "train",
        "predict",
        "evaluate",
        "sweep",
        "profile",
        "bench",
        "doctor",
        "partition",
        "info",
        "import",
        "fetch",
        "generate",
    ]
    listed = space.graft("--help").stdout.partition("SUBCOMMANDS")[2] or space.graft("--help").stdout
    for command in commands:
        assert command in listed
        assert f"graft {command}" in space.graft(command, "--help").stdout.partition("Examples")[2]
    assert all(library in space.graft("--version").stdout for library in ("LibTorch 2", "MPI", "METIS 5"))


def test_the_doctor_lists_the_ranks_and_says_what_to_change(space):
    text = space.graft("doctor", ranks=3).stdout
    assert text.count("2 of 2") == 3
    assert "Ready to train" in text
    if len(os.sched_getaffinity(0)) > 1:
        assert "--bind-to none" in space.call(["mpirun", "-np", "1", "--bind-to", "hwthread", "graft", "doctor"]).stdout
