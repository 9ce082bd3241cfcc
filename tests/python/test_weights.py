"""Weights remember how they were made."""

import json
import random
import shutil

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import ROOT, Run, with_weights

SIX = "id,label,split,u,v\na,x,train,3,1\nb,y,train,1,3\nc,x,train,4,1\nd,y,train,1,5\ne,x,val,5,2\nf,y,test,2,6\n"
RING = "source,target\na,b\nb,c\nc,d\nd,e\ne,f\nf,a\nb,a\n"


def predict(space, *arguments, ranks=1):
    """With no configuration but `arguments`."""
    space.runs += 1
    output = space.folder / f"bare{space.runs}"
    result = space.graft("predict", *arguments, f"output={output}", space.cluster(ranks), ranks=ranks)
    return Run(output, result.stdout, result.stderr)


@pytest.mark.parametrize(
    "keys",
    [
        ["model.layers=6", "model.residual=true", "dataset.undirected=true", "dataset.merge_weights=sum"],
        ["dataset.normalize_features=true", "dataset.edge_weights=false", "model.norm=layer"],
        ["model.type=gat", "model.heads=2", "model.hidden=8", "model.norm=batch", "dataset.edge_weights=false"],
    ],
)
def test_predict_needs_nothing_but_the_data_and_the_weights(space, keys):
    space.use(with_weights(space.graph))
    run = space.train(*keys, ranks=2)
    best = run.folder / "best.safetensors"
    expected = space.predict(best, *keys).logits
    for ranks in (1, 3):
        for arguments in (["graph", f"model.init_from={best}"], [run.folder]):
            bare = predict(space, *arguments, ranks=ranks)
            np.testing.assert_allclose(bare.logits, expected, atol=1e-4)
            assert bare.stderr == ""
    space.graft("partition", "graph", "--out", "plan", "--parts", 2, f"model.init_from={run.folder}")
    np.testing.assert_allclose(predict(space, run.folder, "plan.path=plan", ranks=2).logits, expected, atol=1e-4)


def test_the_names_of_the_columns_come_along_and_give_way(space):
    space.graft("train", ROOT / "examples" / "csv.yaml", space.cluster(1), "output=shops")
    (space.folder / "shops").rename(space.folder / "moved")
    space.graft("predict", "moved")
    expected = Run(space.folder / "moved", "", "")
    bare = predict(space, ROOT / "examples" / "csv", "model.init_from=moved/best.safetensors", ranks=3)
    assert (bare.predictions, bare.stderr) == (expected.predictions, "")

    nodes, edges = ((ROOT / "examples" / "csv" / name).read_text() for name in ("nodes.csv", "edges.csv"))
    plain = space.write_tables(
        "plain", nodes.replace("shop,", "id,", 1), "source,target,weight\n" + edges.split("\n", 1)[1]
    )
    np.testing.assert_allclose(predict(space, "moved", f"dataset.path={plain}").logits, expected.logits, atol=1e-5)
    unweighted = space.write_tables("unweighted", nodes, edges.replace("shared_customers", "count"))
    assert "in training the edges had weights" in predict(space, "moved", f"dataset.path={unweighted}").stderr
    followed = predict(space, "moved", f"dataset.path={unweighted}", "dataset.columns.weight=count")
    np.testing.assert_allclose(followed.logits, expected.logits, atol=1e-5)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("column", [2, -1])
def test_labels_that_went_by_number_may_be_absent(space, header, column):
    rows = [[cells[0], *cells[3:], cells[1]] for cells in (line.split(",") for line in SIX.splitlines()[1 - header :])]
    unlabelled = space.write_tables("unlabelled", "".join(",".join(row[:-1]) + "\n" for row in rows), RING)
    for row in rows:
        row.insert(1 if column == 2 else 3, row.pop())
    labelled = space.write_tables("labelled", "".join(",".join(row) + "\n" for row in rows), RING)
    space.graft("train", labelled, f"dataset.columns.label={column}", "train.epochs=2", "output=run")
    expected = predict(space, "run").logits
    np.testing.assert_array_equal(predict(space, unlabelled, "model.init_from=run").logits, expected)


def test_other_class_names_than_the_weights_have_are_named(space):
    space.graft("train", space.write_tables("first", SIX, RING), "train.epochs=1", "output=run")
    renamed = space.write_tables("second", SIX.replace(",y,", ",w,"), RING)
    text = space.graft("train", renamed, "model.init_from=run", "train.epochs=1", "output=again").stderr
    assert "the labels are 'w', 'x', and the weights were trained on 'x', 'y'" in text
    assert "give them those names" in space.error("evaluate", renamed, "model.init_from=run")


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_contradiction_gives_both_values(space, ranks):
    weights = f"model.init_from={space.train('model.residual=true', 'dataset.undirected=true').weights}"
    for verb in ("predict", "train"):
        message = space.error(verb, "graph", weights, "model.residual=false", ranks=ranks)
        assert "model.residual is true in these weights and false in this job" in message
    directed = predict(space, "graph", weights, "dataset.undirected=false", ranks=ranks)
    assert directed.stderr.count("dataset.undirected is true in these weights and false in this job") == 1
    assert not np.allclose(directed.logits, predict(space, "graph", weights).logits)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_new_vertex_does_not_move_the_shift_and_a_new_column_is_named(space, ranks):
    six = space.write_tables("six", SIX, RING)
    run = space.train(f"dataset.path={six}", "dataset.normalize_features=true")
    header, *rows = (SIX + "z,,,-20,0\n").splitlines()
    seven = space.write_tables("seven", "\n".join([header + ",w", *(row + ",1" for row in rows)]), RING)
    grown = predict(space, run.folder, f"dataset.path={seven}", ranks=ranks)
    np.testing.assert_allclose(grown.logits[:6], predict(space, run.folder).logits, atol=1e-6)
    assert grown.stderr.count("the columns 'w' are not used, since the weights were not trained on them") == 1

    tuned = space.train(f"dataset.path={seven}", f"model.init_from={run.folder}", "train.lr=0", ranks=ranks)
    np.testing.assert_allclose(predict(space, tuned.folder).logits, grown.logits, atol=1e-6)
    reordered = predict(space, run.folder, "dataset.columns.features=[v, u]")
    np.testing.assert_allclose(reordered.logits, grown.logits[:6], atol=1e-6)


def test_a_flipped_bit_is_refused_and_saving_again_is_not(space):
    run = space.train("model.residual=true", "model.norm=batch", "model.hidden=3")
    good = run.weights.read_bytes()
    expected = predict(space, "graph", f"model.init_from={run.weights}").logits
    header = 8 + int.from_bytes(good[:8], "little")
    draws = random.Random(0)
    places = [good.index(word) + 2 for word in (b'"graft"', b"_checksum", b"__metadata__", b"true", b"convs.0.bias")]
    places += [good.index(b'version\\":') + 10, 0, len(good) - 1, *draws.sample(range(header, len(good)), 4)]
    for at in places:
        (space.folder / "bad").write_bytes(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :])
        message = space.error("predict", "graph", "model.init_from=bad")
        assert "damaged" in message or "not a safetensors file" in message, at

    with safe_open(run.weights, "np") as file:
        metadata = file.metadata()
    assert json.loads(metadata["graft"])["config"]["model.residual"] == "true"
    save_file(load_file(run.weights), space.folder / "resaved", {**metadata, "mine": "a note"})
    np.testing.assert_array_equal(predict(space, "graph", "model.init_from=resaved").logits, expected)


def test_a_run_of_the_first_release_predicts_from_its_folder(space):
    stored = ROOT / "tests" / "formats" / "v1"
    run = space.train(f"dataset.path={stored / 'data'}", "model.hidden=4", "model.norm=batch")
    shutil.copy(stored / "model.safetensors", run.folder / "best.safetensors")
    np.testing.assert_allclose(predict(space, run.folder).logits, np.load(stored / "logits.npy"), atol=1e-5)


@pytest.mark.parametrize("again", [["overwrite=true"], ["train.resume=true", "train.epochs=11"]])
def test_new_weights_leave_no_old_predictions_beside_them(space, again):
    run = space.train()
    space.graft("predict", run.folder, "predict.embeddings=1", space.cluster(1))
    space.train(f"output={run.folder}", "train.resume=true")
    assert len(run.predictions) == 300
    space.train(f"output={run.folder}", *again, ranks=3)
    assert not [path for pattern in ("*.npy", "*.csv") for path in run.folder.glob(pattern)]
