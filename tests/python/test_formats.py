"""Files that earlier releases wrote still open, and mean the same; those of a later format are refused."""

import json
import shutil
import struct

import numpy as np
import pytest
import xxhash
from safetensors.numpy import load_file, save_file
from support import ROOT, Run

RELEASES = sorted(path.name for path in (ROOT / "tests" / "formats").glob("v*"))
RANKS = 5


@pytest.fixture(params=RELEASES)
def stored(request, space):
    folder = shutil.copytree(ROOT / "tests" / "formats" / request.param, space.folder / "stored")
    space.config = folder / "job.yaml"
    return folder


def expect_the_losses(stored, run):
    np.testing.assert_allclose(run.losses, json.loads((stored / "losses.json").read_text()), rtol=1e-4)


def rewrite_checkpoint(stored, change):
    (path,) = (stored / "run").glob("checkpoint-*.bin")
    old = path.read_bytes()
    content = change(old[16:])
    assert content != old[16:]
    path.write_bytes(old[:8] + struct.pack("<Q", xxhash.xxh3_64_intdigest(content)) + content)


def resume(space, stored):
    assert "Resuming after epoch 2" in space.train(f"output={stored / 'run'}", "train.resume=true").stdout
    return Run(stored / "run", "", "")


def test_a_dataset_and_a_cluster_file(space, stored):
    expect_the_losses(stored, space.train(f"cluster={stored / 'cluster.yaml'}", ranks=RANKS))


def test_a_plan(space, stored):
    expect_the_losses(stored, space.train(f"plan.path={stored / 'plan'}", ranks=RANKS))


def test_a_checkpoint(space, stored):
    expect_the_losses(stored, resume(space, stored))


def test_a_checkpoint_that_spells_a_number_otherwise(space, stored):
    def spelled(number):
        return b"model.dropout" + struct.pack("<Q", len(number)) + number

    rewrite_checkpoint(stored, lambda content: content.replace(spelled(b"0.5"), spelled(b"5.0e-01")))
    expect_the_losses(stored, resume(space, stored))


def test_weights(space, stored):
    run = space.predict(stored / "model.safetensors")
    np.testing.assert_allclose(run.logits, np.load(stored / "logits.npy"), rtol=1e-4, atol=1e-5)
    if (names := stored / "data" / "class_names.npy").exists():
        assert {row["prediction"] for row in run.predictions} <= set(np.load(names).astype(str))


def test_each_later_format_is_refused(space, stored):
    def replace(path, old, new):
        path.write_bytes(path.read_bytes().replace(old, new))

    replace(stored / "cluster.yaml", b"version: ", b"version: 9")
    replace(stored / "plan" / "plan.json", b'"version": ', b'"version": 9')
    save_file(load_file(stored / "model.safetensors"), stored / "later.safetensors", {"graft": '{"version": 9}'})
    rewrite_checkpoint(stored, lambda content: struct.pack("<Q", 9) + content[8:])
    for overrides in (
        [f"cluster={stored / 'cluster.yaml'}"],
        [f"plan.path={stored / 'plan'}"],
        [f"model.init_from={stored / 'later.safetensors'}"],
        [f"output={stored / 'run'}", "train.resume=true"],
    ):
        assert "newer Graft" in space.refusal(*overrides)
    np.save(stored / "data" / "graft_version.npy", [9])
    assert "newer Graft" in space.refusal()


@pytest.mark.parametrize(("name", "task"), [("labels", "auto"), ("links", "link")])
def test_a_run_keeps_the_defaults_of_its_release(space, name, task):
    """Each default that has changed since would give these tables other results."""
    folder = shutil.copytree(ROOT / "tests" / "formats" / "earlier-defaults", space.folder / "stored")
    run = Run(folder / name, "", "")
    expected, job = run.losses, [folder / "tables", f"dataset.task={task}", "model.hidden=4", "train.epochs=4"]

    space.graft("predict", folder / "tables", f"model.init_from={run.folder}", "output=predicted")
    np.testing.assert_allclose(np.load(space.folder / "predicted" / "logits.npy"), run.logits, rtol=1e-4, atol=1e-5)
    space.graft("train", run.folder / "config.yaml", "output=again")
    assert "Resuming after epoch 2" in space.graft("train", *job, f"output={run.folder}", "train.resume=true").stdout
    space.graft("train", *job, "output=today", *["dataset.columns.time=none"] * (task != "link"))
    for same in (run, Run(space.folder / "again", "", "")):
        np.testing.assert_allclose(same.losses, expected, rtol=1e-4)
    assert not np.allclose(Run(space.folder / "today", "", "").losses, expected, rtol=1e-2)
