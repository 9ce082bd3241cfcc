"""The plain form as people save it, and bad input."""

import os
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import only_error, random_graph


def converted(graph, **dtypes):
    return {name: array.astype(dtypes.get(name.split("_")[-1], array.dtype)) for name, array in graph.items()}


FORMS = {
    "narrow": lambda g: converted(g, index="u2", x="f2", y="i1", mask="u1"),
    "wide": lambda g: converted(g, index="u8", x="f8", y="f8", mask="i8"),
    "big-endian": lambda g: converted(g, index=">i4", x=">f4", y=">i2", mask=">f4"),
    "integer features": lambda g: converted(g, index="f4", x="i2"),
    "fortran": lambda g: {name: np.asfortranarray(array) for name, array in g.items()},
    "edge rows": lambda g: {**g, "edge_index": np.ascontiguousarray(g["edge_index"].T)},
    "transposed view": lambda g: {**g, "edge_index": g["edge_index"].T},
    "columns": lambda g: {**g, "y": g["y"][:, None], "train_mask": g["train_mask"][:, None]},
    "class names": lambda g: {**g, "y": np.array(list("abcde"))[g["y"]]},
    "several masks": lambda g: {**g, "train_mask": np.stack([g["train_mask"], g["val_mask"]], axis=1)},
    "capitals": lambda g: {name.upper(): array for name, array in g.items()},
    "shuffled and repeated": lambda g: {**g, "edge_index": np.tile(g["edge_index"][:, ::-1], 2)},
    "extras": lambda g: {**g, "names": np.array([{"pickled": 1}], dtype=object)},
}


def test_every_usual_form_gives_the_same_run(space):
    space.use({**space.graph, "x": np.round(3 * space.graph["x"])})
    expected = space.train().losses
    for index, (name, form) in enumerate(FORMS.items()):
        arrays, folder = form(space.graph), space.folder / f"form{index}"
        folder.mkdir()
        for key, array in arrays.items():
            np.save(folder / key, array)
        (np.savez_compressed if index % 2 == 0 else np.savez)(folder / "all.npz", **arrays)
        for path in (folder, folder / "all.npz"):
            assert space.train(f"dataset.path={path}").losses == expected, (name, path)


@pytest.mark.parametrize("order", ["C", "F"])
def test_features_longer_than_one_slice(space, order):
    space.use(random_graph(vertices=9000, features=1000))
    np.savez(space.folder / "big.npz", **{**space.graph, "x": np.asarray(space.graph["x"], order=order)})
    short = ["train.epochs=2", "model.type=sage"]
    np.testing.assert_allclose(
        space.train(*short, "dataset.path=big.npz", ranks=2).losses, space.train(*short).losses, rtol=1e-4
    )


def test_unlabelled_vertices_count_nowhere(space):
    unlabelled = np.arange(300) % 7 == 1
    masks = {name: mask & ~unlabelled for name, mask in space.graph.items() if name.endswith("mask")}
    graph = space.graph
    space.use(graph | masks)
    expected = space.train()
    for missing in (-1, np.nan):
        space.use(graph | {"y": np.where(unlabelled, missing, graph["y"])})
        run = space.train()
        assert "unlabelled vertices, which are left out" in run.stderr
        assert (run.losses, run.summary["test_accuracy"]) == (expected.losses, expected.summary["test_accuracy"])


def test_validation_and_test_masks_are_optional(space):
    (space.folder / "graph" / "val_mask.npy").unlink()
    run = space.train()
    assert "no array named val_mask" in run.stderr
    assert run.summary["test_accuracy"] == run.metrics[-1]["test_accuracy"]
    (space.folder / "graph" / "test_mask.npy").unlink()
    assert space.train(ranks=2).summary["test_accuracy"] is None


def changed(array, index, value):
    array = array.astype(type(value))
    array[index] = value
    return array


FAULTS = [
    (
        "edge_index",
        lambda a: changed(a, (1, 17), 300),
        "edge_index.npy: edge 17 names vertex 300, which is not in [0, 300)",
    ),
    ("edge_index", lambda a: changed(a, (0, 2), -1), "edge 2 names vertex -1"),
    ("edge_index", lambda a: changed(a, (0, 2), 2**32 + 1), "edge 2 names vertex 4294967297"),
    ("edge_index", lambda a: changed(a, (0, 2), 0.5), "edge 2 names vertex 0.5"),
    ("edge_index", lambda a: np.tile(a, (2, 1)), "expected (2, edges)"),
    ("x", lambda a: changed(a, (299, 4), np.nan), "x.npy: the feature at row 299, column 4 is NaN"),
    ("x", lambda a: changed(a, (5, 0), 1e300), "row 5, column 0 is infinite"),
    ("x", lambda a: a[:-1], "y.npy: the shape is (300) but there are 299 vertices"),
    ("x", lambda a: a[:, :0], "at least one feature"),
    ("x", lambda a: a.astype(object), "never unpickled"),
    ("x", lambda a: a.astype(str), "it holds text where numbers belong"),
    ("y", lambda a: np.eye(5)[a], "may be one-hot classes"),
    ("y", lambda a: changed(a, 8, -2), "the label at row 8 is -2"),
    ("y", lambda a: changed(a, 8, 10**9), "expected a class index in [0, 65536)"),
    ("train_mask", lambda a: a & False, "selects no labelled vertex"),
    ("val_mask", lambda a: np.arange(300), "not ids"),
    ("test_mask", lambda a: a[1:], "test_mask.npy: the shape is (299) but there are 300 vertices"),
]


@pytest.mark.parametrize(("number", "fault"), list(enumerate(FAULTS)))
def test_bad_arrays_get_one_message(space, number, fault):
    name, damage, message = fault
    space.use({**space.graph, name: damage(space.graph[name])})
    assert message in space.refusal(ranks=1 + number % 3)


@pytest.mark.parametrize("ranks", [1, 3])
def test_missing_and_truncated_files(space, ranks):
    assert "nowhere.yaml: cannot be opened" in space.error("train", "nowhere.yaml", ranks=ranks)
    for key in ("dataset.path", "cluster", "model.init_from", "plan.path"):
        assert "nowhere" in space.refusal(f"{key}=nowhere", ranks=ranks)
    archive = space.folder / "graph.npz"
    np.savez(archive, **space.graph)
    whole = archive.read_bytes()
    archive.write_bytes(whole[: len(whole) // 2])
    assert "truncated" in space.refusal("dataset.path=graph.npz", ranks=ranks)
    at = whole.index(space.graph["x"][7].tobytes())
    archive.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    assert "graph.npz[x.npy]: the archive is damaged" in space.refusal("dataset.path=graph.npz", ranks=ranks)
    (space.folder / "graph" / "y.npy").unlink()
    assert "y.npy is missing" in space.refusal(ranks=ranks)
    os.truncate(space.folder / "graph" / "edge_index.npy", 500)
    assert "edge_index.npy: the file is truncated" in space.refusal(ranks=ranks)


@pytest.mark.parametrize("ranks", [1, 4])
def test_bad_settings(space, ranks):
    assert "did you mean 'model.hidden'?" in space.refusal("model.hiden=4", ranks=ranks)
    assert "expected a whole number" in space.refusal("train.epochs=ten", ranks=ranks)
    assert "cannot write to this folder" in space.refusal("output=job.yaml/out", ranks=ranks)
    assert "cannot write to this folder" in space.refusal("output=/proc", ranks=ranks)
    assert "not a safetensors file" in space.refusal("model.init_from=job.yaml", ranks=ranks)
    weights = f"model.init_from={space.train().weights}"
    assert "model.hidden is 19 in these weights and 4" in space.refusal(weights, "model.hidden=4", ranks=ranks)
    save_file(load_file(space.train().weights), space.folder / "without_notes")
    weights = "model.init_from=without_notes"
    assert "has the shape [19] here and [4] in the model" in space.refusal(weights, "model.hidden=4", ranks=ranks)
    assert "is missing" in space.refusal(weights, "model.type=sage", ranks=ranks)
    assert space.graft("train", ranks=ranks, status=2).stderr.count("CONFIG is required") == 1
    space.config.write_text("dataset:\n  path: graph\n  path: other\n")
    assert "job.yaml:3: the key 'dataset.path' is repeated" in space.refusal(ranks=ranks)


def with_own_view(space, replacement):
    """Three ranks, of which the last two see the folder `replacement` in place of the graph."""
    mount = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" graph && exec "$@"', str(replacement)]
    arguments = ["graft", "train", str(space.config), space.cluster(3), "model.type=sage", "output=apart"]
    return ["mpirun", "--oversubscribe", "-np", "1", *arguments, ":", "-np", "2", *mount, *arguments]


@pytest.mark.skipif(os.system("unshare --mount true 2>/dev/null") != 0, reason="needs mount namespaces")
def test_hosts_need_no_copy_of_the_data_and_a_stale_copy_is_refused(space):
    other = shutil.copytree(space.folder / "graph", space.folder / "other")
    np.save(other / "x", space.graph["x"] + 1)
    assert "rank 1: " in (message := only_error(space.call(with_own_view(space, other), status=2)))
    assert "differs from the features that rank 0 read" in message
    (other / "x.npy").unlink()
    space.call(with_own_view(space, other))
    assert (space.folder / "apart" / "model.safetensors").read_bytes() == space.train(
        "model.type=sage", ranks=3
    ).weights.read_bytes()
