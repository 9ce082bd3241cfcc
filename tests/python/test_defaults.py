"""With no key set, a job gives a model that can be believed, or asks one clear question.

The inputs in tests/faults are invented, each in the shape of a real file.
"""

import shlex
import shutil

import numpy as np
import pytest
import torch
import yaml
from support import ROOT, Run, Workspace, random_graph

LINK = "dataset.task=link"
LIGHTGCN = f"{LINK} model.type=lightgcn link.loss=bpr"


class Case(Workspace):
    """A copy of one input, and the commands of a user in its folder."""

    def __init__(self, folder, name, ranks=1):
        super().__init__(folder, random_graph())
        self.ranks = ranks
        self.on_ranks = [self.cluster(ranks), "plan.drop_ranks=false", "threads=1"]
        shutil.rmtree(folder / "graph")
        self.config.unlink()
        self.folder = shutil.copytree(ROOT / "tests" / "faults" / name, folder / name)

    def run(self, words, output="out", status=0):
        result = self.graft(*shlex.split(words), *self.on_ranks, f"output={output}", ranks=self.ranks, status=status)
        return Run(self.folder / output, result.stdout, result.stderr)

    def info(self, words):
        return self.graft("info", *shlex.split(words)).stdout


on_one_and_three = pytest.mark.parametrize("ranks", [1, 3])

# The input, the words after `graft train`, the figure, and the range that it must be in.
FIGURES = [
    ("link-time", f"e.csv {LINK} dataset.undirected=true model.embedding=32", "test_roc_auc", 0.4, 0.7),
    ("typed-time", "a.yaml", "test_roc_auc", 0.5, 0.72),
    ("typed-ignore", "job.yaml", "test_accuracy", 0.3, 0.7),
    ("rare-class", "d", "test_roc_auc", 0.6, 1),
    ("encode-off", "d model.type=sage", "test_accuracy", 0.9, 1),
    ("regression-unscaled", "d model.type=sage", "test_rmse", 1000, 10000),
    ("lookalike-classes", "d model.type=sage", "test_accuracy", 0.9, 1),
    ("one-way", "d", "test_accuracy", 0.95, 1),
    ("typed-unknown-keys", "c.yaml", "test_accuracy", 0.95, 1),
    ("npy-order", "d model.type=sage dataset.feature_order=id", "test_accuracy", 0.9, 1),
    ("user1-item1", f"st.csv {LIGHTGCN} train.metrics=[recall@20] dataset.bipartite=true", "test_recall@20", 0.8, 1),
    ("link-label-column", f"e.csv {LINK} dataset.undirected=true model.embedding=32", "test_roc_auc", 0.85, 1),
    ("link-label-column", f"w.csv {LINK} dataset.undirected=true model.embedding=32", "test_roc_auc", 0.85, 1),
    ("link-defaults", f"e.csv {LINK}", "test_roc_auc", 0.8, 1),
    ("directed-pairs", "job.yaml", "test_roc_auc", 0.9, 1),
    ("edge-ratings", ". dataset.task=regression dataset.columns.label=rating", "test_rmse", 0, 2),
    ("amounts-dropped", "d model.type=mlp", "test_accuracy", 0.95, 1),
]


@on_one_and_three
@pytest.mark.parametrize(("name", "words", "figure", "least", "most"), FIGURES)
def test_the_default_model_learns_what_is_there_and_nothing_else(tmp_path, ranks, name, words, figure, least, most):
    assert least <= Case(tmp_path, name, ranks).run(f"train {words}").summary[figure] <= most


# The input, the words after `graft train`, and what the one message must name.
QUESTIONS = [
    ("time-ignored", "job.yaml", "dataset.relations.paid.time"),
    ("label-copy", "d", "is the label under another name"),
    ("overlap-masks", "g.npz", "the splits overlap"),
    ("minus-one", "d", "dataset.unlabelled"),
    ("typed-unknown-keys", "a.yaml", "007 is not 7"),
    ("npy-order", "d", "dataset.feature_order"),
    ("user1-item1", f"st.csv {LIGHTGCN}", "dataset.bipartite"),
    ("user1-item1", f"plain.csv {LIGHTGCN}", "dataset.bipartite"),
    ("excel-serial", f"mixed.csv {LINK}", "a spreadsheet saves a date as a number"),
    ("delta-table", f". {LINK}", "_delta_log"),
    ("late-graphml", "g.graphml", "graft-convert --format graphml"),
    ("yaml-self-alias", "loop.yaml", "alias"),
    ("two-ids-and-json", "json-first", "dataset.columns.id=new_id"),
]


@pytest.mark.parametrize(("name", "words", "named"), QUESTIONS)
def test_a_doubt_is_one_question(tmp_path, name, words, named):
    case = Case(tmp_path, name)
    assert named in case.error("train", *shlex.split(words), "output=out")
    assert not (case.folder / "out" / "metrics.jsonl").exists()


# The input, the words after `graft info`, and the lines that it must print.
DESCRIPTIONS = [
    ("side-relation-time", "notime.yaml", ["dataset.relations.views.time=t"]),
    ("labelled-pairs", f"clicks.csv {LINK}", ["are negatives"]),
    ("dense-triples", f". {LINK}", ["Edges 12 "]),
    ("repeat-visits", f". {LINK}", ["by time"]),
    ("null-key-hub", "job.yaml", ["2 of 'shop'"]),
    ("header-as-vertex", ".", ["Vertices 6 "]),
    ("relation-column", f"spo.tsv {LINK}", ["Vertices 8 ", "Relations 2"]),
    ("relation-column", f"spo.tsv {LINK} dataset.columns.relation=P", ["Vertices 8 ", "Relations 2"]),
    ("relation-column", f"typed.csv {LINK}", ["Vertices 8 ", "Relations 2"]),
    ("relation-column", f"hgb {LINK}", ["Vertices 8 ", "Relations 2"]),
    ("two-ids-and-json", "json-unread dataset.columns.id=new_id", ["Features 4"]),
    ("index-lists", ".", ["Features 40"]),
    ("header-time", f"plays.csv {LINK} dataset.columns.time=date", ["by time"]),
    ("header-time", f"dmy.csv {LINK} dataset.columns.time=date", ["by time"]),
    ("count-line", f". {LINK}", ["13 train, 2 val, 1 test"]),
    ("double-colon", f"ratings.dat {LINK}", ["Vertices 14 "]),
    ("unknown-ending", f"shop.inter {LINK}", ["Task link"]),
    ("nt-file", "g.nt", ["Vertices 3 ", "Edges 3 "]),
    ("nt-file", "tight", ["Vertices 3 ", "Edges 2 "]),
    ("table-without-id", "a.yaml", ["Vertices 110 "]),
    ("table-without-id", "b.yaml", ["Vertices 110 "]),
    ("table-without-id", "c.yaml dataset.columns.id=none", ["Vertices 110 "]),
    ("adjacency-list", "d", ["Vertices 6 "]),
    ("multi-line-cells", "d", ["Task multiclass"]),
    ("multi-line-cells", "e", ["Task multiclass"]),
    ("user-item-header", f"p.csv {LINK}", ["two sets of ids"]),
    ("advice-equals", "d dataset.encode.a=b=ignore", ["Task multiclass"]),
    ("time-ties", f"e.csv {LINK}", ["by time"]),
]


@pytest.mark.parametrize(("name", "words", "lines"), DESCRIPTIONS)
def test_files_are_read_as_their_writers_meant_them(tmp_path, name, words, lines):
    printed = " ".join(Case(tmp_path, name).info(words).split())
    assert all(line in printed for line in lines) and " 0 val" not in printed, printed


@on_one_and_three
def test_each_choice_is_printed_and_recorded_and_the_record_gives_the_same_run(tmp_path, ranks):
    case = Case(tmp_path, "rare-class", ranks)
    run = case.run("train d train.epochs=30")
    saved = yaml.safe_load((run.folder / "config.yaml").read_text())
    assert (saved["train"]["positive_class"], saved["dataset"]["undirected"]) == ("fraud", "messages")
    assert "train.positive_class=fraud" in run.stdout and "train.metrics=[roc_auc," in run.stdout
    assert run.summary["metric"] == "roc_auc"
    assert any(row["decision"] == row["label"] == "fraud" for row in case.run("predict out").predictions)
    assert case.run("train out/config.yaml", "again").losses == pytest.approx(run.losses, rel=1e-4)


@on_one_and_three
@pytest.mark.parametrize("method", ["stable", "shuffled"])
def test_nothing_that_the_weights_have_seen_is_tested_on(tmp_path, ranks, method):
    case = Case(tmp_path, "split-moves", ranks)
    case.run(f"train jan model.type=sage train.epochs=20 dataset.split.method={method}", "jan-run")
    seen = {row["id"] for row in case.run("predict jan-run", "jan-run").predictions if row["split"] != "test"}
    case.run("train feb model.init_from=jan-run train.epochs=2 dataset.split.seed=5", "feb-run")
    tested = {row["id"] for row in case.run("predict feb-run", "feb-run").predictions if row["split"] == "test"}
    assert tested and not tested & seen
    classes = case.run("evaluate feb model.init_from=jan-run").summary["classes"]["test"]
    assert sum(one["support"] for one in classes) == 301 - len(seen)


@pytest.mark.parametrize("label", ["community", "degree"])
def test_a_graph_without_features_gets_what_tells_its_labels(space, label):
    rng = np.random.default_rng(0)
    sources = np.repeat(np.arange(400), rng.choice([2, 12], 400))
    targets = rng.integers(200, size=len(sources)) * 2 + sources % 2
    labels = np.arange(400) % 2 if label == "community" else np.bincount(sources) > 2
    nodes = "id,label\n" + "".join(f"v{vertex},c{one}\n" for vertex, one in enumerate(labels))
    edges = "source,target\n" + "".join(f"v{u},v{v}\n" for u, v in zip(sources, targets, strict=True))
    printed = space.graft("train", space.write_tables("t", nodes, edges), "model.type=sage", "output=out").stdout
    assert ("model.embedding=64" in printed) == (label == "community")
    assert Run(space.folder / "out", "", "").summary["test_accuracy"] > 0.85


def test_vertices_without_ids_are_known_when_their_rows_have_moved(space):
    graph = {name: space.graph[name] for name in ("x", "y", "edge_index")}
    space.use(graph)
    run = space.train()
    unseen = sum(one["support"] for one in run.summary["classes"]["test"])
    for x, expected in ((graph["x"][::-1], unseen), (graph["x"][::-1] + 1, 300)):
        space.use(graph | {"x": x, "y": graph["y"][::-1]})
        summary = space.train(f"model.init_from={run.weights}", verb="evaluate").summary
        assert sum(one["support"] for one in summary["classes"]["test"]) == expected


def test_a_drawn_split_has_each_class_in_each_part(tmp_path):
    case = Case(tmp_path, "split-loses-class")
    for seed in range(12):
        case.graft("import", "d", "--out", f"npy{seed}", f"dataset.split.seed={seed}", "dataset.columns.ignore=a")
        labels = np.load(case.folder / f"npy{seed}" / "y.npy")
        for split in ("train", "val", "test"):
            assert set(labels[np.load(case.folder / f"npy{seed}" / f"{split}_mask.npy")]) == set(labels)


def test_large_integers_stay_apart(tmp_path):
    case = Case(tmp_path, "large-integers")
    case.graft("import", ".", "--out", "../npy")
    assert len(np.unique(np.load(tmp_path / "npy" / "x.npy"), axis=0)) == 6


@on_one_and_three
def test_later_data_is_prepared_as_the_trainings_was(tmp_path, ranks):
    case = Case(tmp_path, "category-case", ranks)
    case.run("train jan model.type=sage dataset.encode=auto", "run")
    assert case.run("evaluate feb model.init_from=run").summary["test_accuracy"] > 0.95


def test_later_data_needs_no_split(tmp_path):
    case = Case(tmp_path, "predict-needs-split")
    case.run("train job.yaml", "run")
    assert sum(row["type"] == "film" for row in case.run("predict new model.init_from=run").predictions) == 2


def test_an_import_for_weights_fits_nothing_again(tmp_path):
    case = Case(tmp_path, "typed-import-refits")
    rows = [f"c{i},{20 + i % 40},s{i % 5},{'yes' if i % 3 else 'no'}\n" for i in range(100)]
    for month, more in (("jan", []), ("feb", [f"n{i},{95 + i},s0,\n" for i in range(30)])):
        (case.folder / month).mkdir()
        (case.folder / month / "customers.csv").write_text("".join(["cust,age,shop,churn\n", *rows, *more]))
    case.run("train job.yaml", "run")
    for month in ("jan", "feb"):
        case.graft("import", month, "--out", f"{month}-npy", "model.init_from=run/best.safetensors")
    jan, feb = (np.load(case.folder / f"{month}-npy" / "x.npy")[:100] for month in ("jan", "feb"))
    assert np.array_equal(jan, feb)
    assert len(case.run("predict feb-npy model.init_from=run").predictions) == 135


def test_learned_rows_are_not_matched_by_position(tmp_path):
    case = Case(tmp_path, "learned-rows-shift")
    case.run("train a.npz model.type=sage model.embedding=16 train.epochs=2", "run")
    assert "without ids" in case.error("predict", "b.npz", "model.init_from=run")


@on_one_and_three
def test_easier_and_harder_pairs_get_metrics_of_their_own(tmp_path, ranks):
    run = Case(tmp_path, "reverse-relation", ranks).run(f"train f {LINK} link.decoder=distmult train.epochs=60")
    assert run.summary["unlinked_pairs"]["test_roc_auc"] < 0.65 < run.summary["test_roc_auc"]
    (tmp_path / "cold").mkdir()
    run = Case(tmp_path / "cold", "cold-users", ranks).run(f"train buys.csv {LIGHTGCN} train.metrics=[recall@2]")
    assert run.summary["new_sources"]["test_size"] > 0 and "without a training edge" in run.stdout


def test_new_items_are_candidates(tmp_path):
    case = Case(tmp_path, "cold-items")
    case.run(f"train d {LINK} dataset.undirected=true model.type=sage train.epochs=5")
    rows = case.run("predict out predict.top_k=48").table("recommendations.csv")
    assert "i47" in {row["target"] for row in rows} - {row["source"] for row in rows}


def test_undated_relations_train_beside_dated_ones(tmp_path):
    assert Case(tmp_path, "undated-relations").run(f"train d/job.yaml {LINK} train.epochs=2").summary["epochs"] == 2


def test_columns_are_matched_by_name_in_every_file(tmp_path):
    case = Case(tmp_path, "swapped-columns")
    keys = f"{LINK} model.type=lightgcn train.epochs=5"
    case.run(f"train plays.csv {keys}", "run")
    for words, table in (
        ("run predict.pairs=pairs{}.csv", "scores.csv"),
        ("plays{}.csv model.init_from=run predict.top_k=1", "recommendations.csv"),
    ):
        same, swapped = (case.run(f"predict {words.format(end)}", f"{table}{end}") for end in ("", "_swapped"))
        assert same.table(table) == swapped.table(table)
    same, swapped = (case.run(f"train {folder} {keys}", f"{folder}-run") for folder in ("same", "swapped"))
    assert same.summary["test_roc_auc"] == swapped.summary["test_roc_auc"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("auc-ties", f"d {LINK} dataset.undirected=true model.type=sage train.epochs=6"),
        ("decoder-bias", f"plays.csv {LINK} model.type=sage link.decoder=mlp link.loss=softmax train.epochs=10"),
        ("decoder-bias", f"plays.csv {LINK} model.type=sage link.decoder=mlp link.loss=bpr train.epochs=10"),
    ],
)
def test_ties_and_idle_biases_do_not_depend_on_the_ranks(tmp_path, name, words):
    runs = []
    for ranks in (1, 3):
        (tmp_path / str(ranks)).mkdir()
        runs.append(Case(tmp_path / str(ranks), name, ranks).run(f"train {words}"))
    assert runs[1].losses == pytest.approx(runs[0].losses, abs=1e-4)
    assert runs[1].summary["test_roc_auc"] == pytest.approx(runs[0].summary["test_roc_auc"], abs=2e-3)


def test_a_split_in_pickles_is_refused_with_a_conversion_that_works(tmp_path):
    case = Case(tmp_path, "ogb-link-split")
    edges = np.loadtxt(case.folder / "raw" / "edge.csv.gz", int, delimiter=",")
    strangers = [[u, v] for u in range(edges.max()) for v in range(u) if not np.isin(edges, [u, v]).all(1).any()]
    (case.folder / "split" / "target").mkdir(parents=True)
    for name, pairs in (("train", edges), ("valid", strangers[:1]), ("test", strangers[1:2])):
        torch.save({"edge": np.array(pairs)}, case.folder / "split" / "target" / f"{name}.pt")
    conversion, _, keys = case.error("info", ".", LINK).partition("convert them with: ")[2].partition(" ; then set ")
    case.call(shlex.split(conversion))
    assert "10 train, 1 val, 1 test" in case.info(f". {LINK} {keys.partition(' , and')[0]}")


@on_one_and_three
def test_a_run_removes_no_file_of_the_users(tmp_path, ranks):
    case = Case(tmp_path, "resume-deletes", ranks)
    before = {path: path.read_bytes() for path in (case.folder / "data").iterdir()}
    for more in ("train.resume=true", "train.resume=true train.epochs=4", "overwrite=true"):
        case.run(f"train data/edges.csv {LINK} train.epochs=2 {more}", "data")
    assert "ids.csv" in case.run("predict data overwrite=true", "data", status=2).stderr
    assert {path: path.read_bytes() for path in before} == before


@on_one_and_three
@pytest.mark.parametrize(("again", "recorded_rate"), [("train.resume=true", 1e30), ("overwrite=true", 0.01)])
def test_results_outlive_a_successor_that_diverges(tmp_path, ranks, again, recorded_rate):
    case = Case(tmp_path, "overwrite", ranks)
    case.run("train d train.epochs=20")
    folder = case.run("predict out").folder
    names = ("best.safetensors", "model.safetensors", "summary.json", "predictions.csv", "checkpoint-000020.bin")
    before = [(folder / name).read_bytes() for name in names]
    case.run(f"train d train.epochs=40 train.lr=1e30 {again}", status=1)
    assert [(folder / name).read_bytes() for name in names] == before
    assert yaml.safe_load((folder / "config.yaml").read_text())["train"]["lr"] == recorded_rate
    case.run("train d train.epochs=3 overwrite=true")
    assert not (folder / "predictions.csv").exists() and not list(folder.glob("*.earlier"))


def test_a_sweep_reuses_no_run_of_other_data(tmp_path):
    case = Case(tmp_path, "sweep-stale")
    case.run("sweep d model.type=[gcn,sage] train.epochs=2")
    shutil.copy(case.folder / "nodes_new.csv", case.folder / "d" / "nodes.csv")
    refused = case.run("sweep d model.type=[gcn,sage,mlp] train.epochs=2", status=2)
    assert "before a change to the dataset's" in refused.stderr
    assert len(case.run("sweep d model.type=[gcn,sage,mlp] train.epochs=2 overwrite=true").table("runs.csv")) == 3


@on_one_and_three
def test_damaged_learned_rows_fall_back_to_the_checkpoint_before(tmp_path, ranks):
    case = Case(tmp_path, "damaged-rows", ranks)
    words = f"train plays.csv {LINK} model.type=lightgcn train.checkpoint_every=5 train.epochs=10"
    whole = case.run(words).losses
    (case.folder / "out" / "checkpoint-000010.rows.npy").write_bytes(b"\x93NUMPY")
    resumed = case.run(f"{words} train.resume=true")
    assert "Resuming after epoch 5" in resumed.stdout and resumed.losses == pytest.approx(whole, rel=1e-4)
    assert resumed.summary["epochs"] == 10
