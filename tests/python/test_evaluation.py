"""The metrics, thresholds and tables that lead to a decision equal scikit-learn's."""

import json
import re
import struct

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from support import Run, random_graph


def evaluate(space, *arguments, ranks=1):
    space.graft("evaluate", *arguments, space.cluster(ranks), "output=scores", "overwrite=true", ranks=ranks)
    return json.loads((space.folder / "scores" / "summary.json").read_text())


def trained(space, *overrides, ranks=1):
    run = space.train("train.epochs=20", *overrides, ranks=ranks)
    space.graft("predict", run.folder)
    return run


def expect_classes(summary, split, labels, predicted):
    by_class = metrics.precision_recall_fscore_support(labels, predicted, zero_division=0)
    for name, expected in zip(("precision", "recall", "f1", "support"), by_class, strict=True):
        assert [row[name] for row in summary["classes"][split]] == pytest.approx(expected)


@pytest.mark.parametrize("positive", [0, 1])
def test_two_classes(space, positive):
    space.use(random_graph(classes=2))
    run = trained(space, f"train.positive_class={positive}", "train.metrics=[average_precision, recall]", ranks=3)
    probability, truth = softmax(run.logits.astype(float), axis=1)[:, positive], space.graph["y"] == positive
    val, test = space.graph["val_mask"], space.graph["test_mask"]
    precision, recall, _ = metrics.precision_recall_curve(truth[val], probability[val])
    decided = probability >= run.summary["threshold"]

    assert metrics.f1_score(truth[val], decided[val]) == pytest.approx(
        np.max(2 * precision * recall / (precision + recall + 1e-30))
    )
    for summary in (run.summary, evaluate(space, space.config, f"model.init_from={run.folder}", ranks=2)):
        assert summary["threshold"] == run.summary["threshold"]
        assert summary["test_average_precision"] == pytest.approx(
            metrics.average_precision_score(truth[test], probability[test])
        )
        assert summary["test_recall"] == pytest.approx(metrics.recall_score(truth[test], probability[test] > 0.5))
        assert summary["test_precision_at_threshold"] == pytest.approx(
            metrics.precision_score(truth[test], decided[test])
        )
        expect_classes(summary, "test", space.graph["y"][test], run.logits.argmax(1)[test])

    rows = run.predictions
    assert list(rows[0]) == [
        "id",
        "prediction",
        "probability",
        "probability_0",
        "probability_1",
        "label",
        "split",
        "decision",
    ]
    assert [float(row[f"probability_{positive}"]) for row in rows] == pytest.approx(probability, abs=1e-7)
    assert [row["decision"] == str(positive) for row in rows] == decided.tolist()
    assert [int(row["label"]) for row in rows] == space.graph["y"].tolist()
    assert [row["split"] == "test" for row in rows] == test.tolist()


def test_many_classes(space):
    run = trained(space)
    summary = evaluate(space, space.config, f"model.init_from={run.folder}", ranks=3)
    probability = softmax(run.logits.astype(float), axis=1)
    for split in ("train", "val", "test"):
        mask = space.graph[f"{split}_mask"]
        labels, predicted = space.graph["y"][mask], run.logits.argmax(1)[mask]
        expect_classes(summary, split, labels, predicted)
        assert summary["confusion"][split] == metrics.confusion_matrix(labels, predicted).tolist()
        expected = {
            "accuracy": metrics.accuracy_score(labels, predicted),
            "precision": metrics.precision_score(labels, predicted, average="macro", zero_division=0),
            "recall": metrics.recall_score(labels, predicted, average="macro"),
            "average_precision": metrics.average_precision_score(np.eye(5)[labels], probability[mask]),
            "roc_auc": metrics.roc_auc_score(labels, probability[mask], multi_class="ovr"),
            "loss": metrics.log_loss(labels, probability[mask]),
        }
        assert {name: summary[f"{split}_{name}"] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_several_labels_each_have_a_threshold(space):
    labels, test = space.graph["x"][:, :3] > 0.8, space.graph["test_mask"]
    space.use({**space.graph, "y": labels.astype(np.float32)})
    run = trained(space, "model.type=sage", ranks=2)
    probability = expit(run.logits.astype(float))
    decided = probability >= run.summary["thresholds"]
    assert run.summary["test_average_precision"] == pytest.approx(
        metrics.average_precision_score(labels[test], probability[test])
    )
    assert run.summary["test_f1_at_threshold"] == pytest.approx(
        metrics.f1_score(labels[test], decided[test], average="macro")
    )
    assert [row["decision"] for row in run.predictions] == ["|".join(map(str, np.flatnonzero(row))) for row in decided]


def test_a_regression_within_its_runs_folder(space):
    space.use({**space.graph, "y": space.graph["x"][:, 0]})
    run = trained(space)
    before = run.summary
    space.graft("evaluate", run.folder)
    assert run.summary == before
    assert Run(run.folder / "evaluation", "", "").summary["test_rmse"] == pytest.approx(before["test_rmse"])
    assert [float(row["label"]) for row in run.predictions] == pytest.approx(space.graph["y"])
    assert "overwrite=true" in space.error("evaluate", run.folder, ranks=2)
    assert "needs weights" in space.error("evaluate", space.config, ranks=2)


def test_a_drawn_split_is_that_of_the_training_and_another_graph_is_all_test(space):
    for split in ("train", "val", "test"):
        (space.folder / "graph" / f"{split}_mask.npy").unlink()
    run = space.train("dataset.split.seed=5")
    weights = f"model.init_from={run.folder}"
    assert evaluate(space, "graph", weights)["test_accuracy"] == run.summary["test_accuracy"]

    space.use({name: array for name, array in random_graph(vertices=330).items() if "mask" not in name})
    assert list(evaluate(space, "graph", weights)["classes"]) == ["test"]
    assert {row["split"] for row in space.predict(run.weights).predictions} == {"test"}


def test_the_report_of_one_machine_leads_with_the_model_and_keeps_names_as_text(space):
    space.use({**random_graph(classes=2), "class_names": np.array(["<b>", "=x"])})
    report = (space.train().folder / "report.html").read_text()
    titles = re.findall("<h2>(.*?)[ :<]", report)
    assert titles[:5] == ["Curves", "Curves", "Confusion", "Precision", "Precision"]
    assert "Resource" in titles
    assert "<b>" not in report


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def records_of(content):
    """The records of a TFRecord file, with their checksums tested."""
    while content:
        (size,) = struct.unpack_from("<Q", content)
        for start, end in [(0, 8), (12, 12 + size)]:
            crc = crc32c(content[start:end])
            assert struct.unpack_from("<I", content, end)[0] == ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
        yield content[12 : 12 + size]
        content = content[16 + size :]


def test_tensorboard_has_each_epoch_once_after_a_break(space):
    assert crc32c(b"123456789") == 0xE3069283
    run = space.train("train.tensorboard=true", "train.epochs=4", "train.checkpoint_every=4")
    space.train("train.tensorboard=true", f"output={run.folder}", "train.resume=true", ranks=2)
    (path,) = run.folder.glob("events.out.tfevents.*")
    version, *events = records_of(path.read_bytes())
    assert version.endswith(b"brain.Event:2")
    for tag, name in [(b"loss/train", "loss"), (b"accuracy/val", "val_accuracy")]:
        values = [struct.unpack_from("<f", event.partition(tag)[2], 1)[0] for event in events]
        assert values == pytest.approx([line[name] for line in run.metrics])
