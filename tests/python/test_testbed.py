"""Real traffic over shaped links, in network namespaces that the tests make and remove."""

import json
import subprocess

import layouts
import numpy as np
import pytest
import yaml
from support import Run, epochs_logged, needs_testbed

import testbed


def profile(space, bed):
    result = space.call(bed.command(["graft", "profile", "--out", space.folder / "measured.yaml"]))
    return yaml.safe_load((space.folder / "measured.yaml").read_text()), result.stdout


@needs_testbed
def test_two_sites_are_found_and_replicas_unload_their_uplink(space):
    space.graft("generate", "--out", "generated", "--vertices", "4000")
    with testbed.Testbed(testbed.CLUSTERS / "two-sites.json") as bed:
        cluster, tree = profile(space, bed)
        assert "ranks 0 2, joined" in tree
        assert "ranks 1 3, joined" in tree
        assert [uplink["ranks"] for uplink in cluster["uplinks"]] in ([[0, 2]], [[1, 3]])
        assert "pairs" not in cluster
        uplink_bytes, replicas = {}, {}
        for replicate in ("true", "false"):
            before = bed.counters()["uplink1"]
            settings = [
                "cluster=measured.yaml",
                "dataset.path=generated",
                "model.hidden=64",
                f"plan.replicate={replicate}",
            ]
            space.call(bed.command(["graft", "train", space.config, *settings, f"output={replicate}"]))
            uplink_bytes[replicate] = bed.counters()["uplink1"] - before
            ranks = json.loads((space.folder / replicate / "summary.json").read_text())["ranks"]
            replicas[replicate] = sum(rank["replicas"] for rank in ranks)
    assert replicas["true"] > 0 == replicas["false"]
    assert uplink_bytes["true"] < uplink_bytes["false"]
    assert bed.prefix not in subprocess.check_output(["ip", "netns", "list"], text=True)
    assert not list(bed.quotas.root.glob(f"{bed.prefix}-*"))


@needs_testbed
def test_the_ranks_of_each_job_share_a_fresh_folder(space):
    with space.testbed(hosts=[{"cores": 0.4, "mbit": 100}] * 2) as bed:
        first, second = (space.call(bed.command(["printenv", "TESTBED_SCRATCH"])).stdout.split() for _ in range(2))
    assert first[0] == first[1] != second[0] == second[1]


@needs_testbed
def test_a_slow_nic_and_a_slow_pair_are_told_apart(space):
    hosts = [{"cores": 0.22, "mbit": 10 if rank == 3 else 200} for rank in range(4)]
    with space.testbed(hosts=hosts, slow_pairs=[[0, 1, 5]]) as bed:
        cluster, _ = profile(space, bed)
    assert "uplinks" not in cluster
    assert [pair["ranks"] for pair in cluster["pairs"]] == [[0, 1]]
    rates = [max(rate) if isinstance(rate := rank["mbit"], list) else rate for rank in cluster["ranks"]]
    assert rates[3] < min(rates[:3]) / 4


@needs_testbed
def test_nested_far_sites_are_found(space):
    hosts = [{"cores": 0.18, "mbit": 200, "site": site} for site in (0, 1, 2, 0, 1)]
    with space.testbed(hosts=hosts, uplinks=[{"mbit": [30, 90], "ms": 12}, {"mbit": 15, "ms": 8, "parent": 1}]) as bed:
        cluster, text = profile(space, bed)
    assert "predict a fresh probe" in text
    (uplink,) = cluster["uplinks"]  # that of a site of one host is its NIC
    assert uplink["ranks"] == [0, 3]
    assert uplink["mbit"][0] > 2 * uplink["mbit"][1]
    assert min(uplink["latency_ms"], cluster["ranks"][2]["latency_ms"]) > 5 > cluster["ranks"][1]["latency_ms"]


def test_generated_layouts_repeat_and_are_of_every_kind(space):
    drawn = [layouts.random_layout(seed) for seed in range(200)]
    assert drawn[7] == layouts.random_layout(7)
    assert {len(layout["hosts"]) for layout in drawn} == set(range(3, 9))
    assert {len(layout["uplinks"]) for layout in drawn} == set(range(4))
    assert max(sum(uplink["ms"] for uplink in layout["uplinks"]) for layout in drawn) <= layouts.MOST_MS
    nested = next(layout for layout in drawn if any(uplink["parent"] for uplink in layout["uplinks"]))
    truth = layouts.true_links(nested, [{"dense_gflops": 10}] * len(nested["hosts"]))
    assert any(set(a["ranks"]) < set(b["ranks"]) for a in truth["uplinks"] for b in truth["uplinks"])
    space.graft("partition", space.config, f"cluster={space.write_yaml('truth.yaml', truth)}", "--out", "plan")


@needs_testbed
def test_the_doctor_names_a_pair_that_loses_large_packets(space):
    with space.testbed(hosts=[{"cores": 0.3, "mbit": 200}] * 3, slow_pairs=[[1, 2, 100]]) as bed:
        # On the way from 1 to 2, a bucket that is smaller than a full packet drops every such packet.
        testbed.sh(f"tc -n {bed.host(1)} qdisc add dev eth0 parent 1:2 tbf rate 10mbit burst 1000 limit 10000")
        text = space.call(bed.command(["graft", "doctor"]), status=1).stdout
    assert f"Fault: rank 2 on {bed.host(2)} heard nothing from rank 1" in text


@needs_testbed
@pytest.mark.parametrize("change", ["link", "cpu"])
def test_a_lasting_change_is_planned_for_with_the_same_losses(space, change):
    space.graft("generate", "--out", "generated", "--vertices", "8000")
    settings = ["dataset.path=generated", "model.hidden=128", "train.eval_every=0", "plan.replicate=false"]
    output = space.folder / "adapted"
    with space.testbed(hosts=[{"cores": 0.3, "mbit": 400}] * 2) as bed:
        command = bed.command(["graft", "train", space.config, *settings, "train.epochs=9999", f"output={output}"])
        with space.start(command) as job:
            job.wait_until(lambda: epochs_logged(output) >= 25)
            assert "planning again" not in job.stdout
            if change == "link":
                bed.set_rate("h1-eth0", 20)
            else:
                bed.quotas.set_cores(bed.host(1), 0.08)
            job.wait_until("planning again")
            replanned = epochs_logged(output)
            job.wait_until(lambda: epochs_logged(output) >= replanned + 3)
    losses = Run(output, "", "").losses
    np.testing.assert_allclose(
        losses, space.train(*settings, f"train.epochs={len(losses)}").losses, rtol=1e-2, atol=1e-4
    )


def test_quotas_under_both_cgroup_versions(tmp_path):
    (tmp_path / "cpu").mkdir()
    testbed.Quotas(tmp_path).add("one", 0.25)
    assert (tmp_path / "cpu" / "one" / "cpu.cfs_quota_us").read_text() == "5000"
    (tmp_path / "cgroup.controllers").touch()
    testbed.Quotas(tmp_path).add("two", 0.25)
    assert (tmp_path / "two" / "cpu.max").read_text() == "5000 20000"
