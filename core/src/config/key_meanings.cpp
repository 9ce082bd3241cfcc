#include <algorithm>
#include <array>

#include "core/src/config/key_reference.hpp"

namespace graft {
namespace {

struct Meaning {
  std::string_view key;
  std::string_view text;
};

constexpr auto kMeanings = std::to_array<Meaning>({
    {"dataset.path",
     "The dataset's file or folder, in any format that Graft reads. A job needs this key, `dataset.edges` or "
     "`dataset.generate.vertices`."},
    {"dataset.undirected",
     "With `true`, the graph is undirected, and each edge gets its reverse. With `messages`, the reverses carry "
     "messages, and a link task still predicts each pair in the direction listed. With `false`, messages go one way. "
     "With `auto`, tables get `messages`, and arrays and matrices `false`."},
    {"dataset.normalize_features",
     "With `true`, Graft applies PyG's `NormalizeFeatures`: it subtracts the smallest value of the whole feature "
     "matrix, then divides each row by its sum if that sum is above 1. A job that starts from Graft's own weights "
     "subtracts the value that was subtracted in training."},
    {"dataset.edges",
     "The file of edges, for when Graft cannot find it by its name in `dataset.path`. It may be a table, or a METIS, "
     "Matrix Market or NeutronStar graph."},
    {"dataset.nodes",
     "The table with one row for each vertex, for when Graft cannot find it by its name in `dataset.path`."},
    {"dataset.features",
     "A separate file of features, which replaces the feature columns of the table of vertices. It may be a `.npy` "
     "array, a table of ids and features, or a JSON object that lists for each id the features that are 1."},
    {"dataset.train_edges",
     "A file with the pairs that a link task trains on. If it is not set, they are the edges. If `dataset.edges` is "
     "not set, they also carry the messages."},
    {"dataset.val_edges", "A file with the pairs to validate on."},
    {"dataset.test_edges", "A file with the pairs to test on."},
    {"dataset.train_negatives", "A file with pairs that are no links, to train on in place of drawn ones."},
    {"dataset.val_negatives", "A file with pairs that are no links, to validate on in place of drawn ones."},
    {"dataset.test_negatives", "A file with pairs that are no links, to test on in place of drawn ones."},
    {"dataset.train_labels",
     "For a graph in N-Triples, a table with the ids and labels of the vertices to train on. Graft finds one whose "
     "name says so."},
    {"dataset.val_labels", "For a graph in N-Triples, a table with the ids and labels of the vertices to validate on."},
    {"dataset.test_labels", "For a graph in N-Triples, a table with the ids and labels of the vertices to test on."},
    {"dataset.vertices",
     "One entry for each type of vertex of a typed graph, with its `file`, its `id` and, if need be, its `label`, "
     "`split`, `time`, `features`, `ignore` and `encode`."},
    {"dataset.relations",
     "One entry for each relation of a typed graph, with its `file`, and the type and the columns of its `source` and "
     "its `target`. It may have a `time`, and in a task on pairs a `split`."},
    {"dataset.labels",
     "A table of labels: its `file`, its `vertex` or its `source` and `target`, and the columns of its `label`, `time` "
     "and `split`. With times, a vertex may have several labels."},
    {"dataset.time_step",
     "Dated labels see the rows up to the last multiple of this span, in days if the times are dates. Labels in one "
     "span share a pass, which is quicker. With `0`, each sees all rows up to its own time. With `auto`, that holds "
     "for up to 512 different times."},
    {"dataset.link_relations", "The relations of a typed graph that a link task predicts. By default, all are."},
    {"dataset.columns.relation",
     "The column that names each edge's relation, or `none`. If it is not set, Graft looks for a name such as "
     "`relation`, `predicate` or `type`, or takes the middle one of triples."},
    {"dataset.task",
     "With `multiclass` each vertex has one class, with `multilabel` it has any number of labels, and with "
     "`regression` the model predicts numbers. With `link`, it predicts which pairs of vertices have an edge. With "
     "`auto`, Graft decides from the labels."},
    {"dataset.edge_weights",
     "With `true`, Graft reads the edge weights if the files have any; they must be finite and not negative. With "
     "`false`, it ignores them."},
    {"dataset.edge_features",
     "With `true`, the array `edge_attr`, or the further columns of the table of edges, are the edges' features for a "
     "model that reads such. With `false`, Graft ignores them."},
    {"dataset.encode",
     "With `tables`, each column of a table becomes features in the way that suits its cells, and arrays are taken as "
     "given. With `auto`, arrays are encoded too. A map such as `{pay: log, zip: category}` does the same, and sets "
     "the kind of those columns: `number`, `standard`, `log`, `category`, `categories`, `indices`, `date`, `vector`, "
     "`text` or `ignore`. With `none`, numbers are used as they are, and text is left out."},
    {"dataset.merge_weights",
     "An edge that is listed several times counts once, and gets the `sum` or the `max` of its weights. With `none`, "
     "weights that differ are an error. The reverse edges that `dataset.undirected` adds count as repeats too."},
    {"dataset.scale_targets",
     "With `true`, a regression learns targets of mean 0 and deviation 1; predictions and `rmse` stay in your units. "
     "With `auto`, it does so for tables, and not for arrays."},
    {"dataset.feature_order",
     "The rows of a separate `.npy` file of features follow the rows of the `table` of vertices, or the rising `id`. "
     "With `auto` they follow the table, and Graft asks if its ids are shuffled row numbers."},
    {"dataset.drop_unknown",
     "With `true`, Graft drops each edge, and each row of a file of features, that names a vertex which the dataset "
     "does not list. With `false`, these are errors. Dropping every edge is always an error."},
    {"dataset.bipartite",
     "With `true`, sources and targets are numbered separately, so that user 1 and movie 1 become the two vertices "
     "`source:1` and `target:1`. With `false`, equal ids are the same vertex. With `auto`, Graft separates them if the "
     "file or its header says so, and asks if the ids only look that way."},
    {"dataset.unlabelled",
     "Further values that mean \"no label\", as in `[unknown, 999]`. If it is set, whole-number labels are treated as "
     "class names, not as indices from 0. If it includes the empty text `\"\"`, then -1 and the name `nan` are "
     "ordinary classes."},
    {"dataset.columns.id",
     "The column of vertex ids, by name or by number (1 is the first column, and -1 the last). With `none`, the "
     "vertices are numbered by their rows, from 0. If it is not set, Graft looks for a name such as `id` or "
     "`node_id`."},
    {"dataset.columns.label",
     "The column of labels, by name or by number, or a list of columns for several labels or regression targets. A "
     "column of the edges makes them labelled pairs. In a "
     "link task, a column of the edges that is 1 for a link and 0 for a given negative. With `none`, there is no such "
     "column. If it is not set, Graft looks for the name `label`."},
    {"dataset.columns.split",
     "The column that says `train`, `val` or `test`, by name or by number. With `none`, the table has no such column. "
     "If it is not set, Graft looks for the name `split`, and then for a column of those words."},
    {"dataset.columns.features",
     "The columns to use as features, by name or by number. If the list is empty, every column without another role is "
     "one."},
    {"dataset.columns.ignore",
     "Columns to leave out without a warning, by name or by number. A name may belong to any of the dataset's tables."},
    {"dataset.columns.source",
     "The column of the table of edges that holds each edge's source, by name or by number. If it is not set, Graft "
     "looks for a name such as `source`, `src` or `from`, and otherwise takes the first column."},
    {"dataset.columns.target",
     "The column of the table of edges that holds each edge's target, by name or by number. If it is not set, Graft "
     "looks for a name such as `target`, `dst` or `to`, and otherwise takes the second column."},
    {"dataset.columns.weight",
     "The column of the table of edges that holds the edge weights, by name or by number. If it is not set, Graft "
     "looks for the name `weight`."},
    {"dataset.columns.time",
     "The column of numbers or dates that tells when each edge or vertex came about. A link task splits the edges by "
     "it: the earliest are for training, and "
     "the latest for the test. With `none`, the split is drawn. If it is not set, Graft looks for a column of dates, "
     "or a name such as `timestamp`."},
    {"dataset.text.separator",
     "The cells of a table are separated by a `comma`, a `tab`, a `semicolon`, a vertical `bar`, two `colons` or any "
     "run of blanks (`space`). With `auto`, Graft decides from the first rows."},
    {"dataset.text.decimal",
     "Numbers are written with a decimal `point` or a decimal `comma`; with `auto`, Graft decides from the cells."},
    {"dataset.text.headers",
     "The tables that start with a row of column names: `all`, `none`, only the table of `edges`, or only the table of "
     "`nodes`. With `auto`, Graft decides from the first rows."},
    {"dataset.text.comments",
     "A line such as `#a,b` could be a comment or a row: `skip` treats such lines as comments, and `none` treats them "
     "as rows. With `auto`, Graft skips clear comments and stops with an error at a doubtful line."},
    {"dataset.text.dates",
     "A date such as `03/04/2020` is read with its `day_first` or its `month_first`. With `auto`, Graft decides from "
     "the column's other dates, and stops with an error if they do not tell."},
    {"dataset.text.lists",
     "With `true`, each line of the file of edges is a source and then all its targets. With `auto`, it is if its "
     "first lines hold whole numbers, and differ in length."},
    {"dataset.text.spelling",
     "With `usual`, `Yes` and `yes` are one class or category, the ids `7.0` and `7` are one, cells such as `NULL`, "
     "`\\N` and `NA` are empty, and Graft asks what a label such as -1 or `unknown` means. With `exact`, it does none "
     "of that."},
    {"dataset.split.pick",
     "The split to use if the files hold several, by its number from 0 or by the name of an OGB split. If it is not "
     "set, Graft takes the first set of masks, or an OGB dataset's only split."},
    {"dataset.split.method",
     "How Graft draws a split if the files hold none. With `by_id`, a hash of the id decides, so a vertex or pair "
     "stays in its split as the graph grows, and the shares are approximate. `stable` does the same, and moves as few "
     "as it takes to have each class in each split. `shuffled` gives exact shares, and `stratified` exact shares of "
     "each class."},
    {"dataset.split.val_from",
     "The date or number from which dated labels or links are for validation. If it is not set, the shares decide."},
    {"dataset.split.test_from", "The same for the test."},
    {"dataset.split.isolate",
     "With `true`, no edge at all between the ends of a held-out pair carries messages, and a split by time goes by "
     "the first time of each pair. With `false`, the training triples of a given split do, and so do the earlier rows "
     "of a pair that recurs."},
    {"dataset.split.train",
     "When Graft draws a split, this fraction of the labelled vertices, or of a link task's edges, is for training."},
    {"dataset.split.val",
     "When Graft draws a split, this fraction of the labelled vertices is for validation. Those that are left are for "
     "testing."},
    {"dataset.split.seed", "The random seed with which Graft draws a split."},
    {"dataset.generate.vertices",
     "The number of vertices of a random undirected graph, which Graft generates if no files are named. The vertices "
     "form communities, and a vertex's class is its community."},
    {"dataset.generate.degree", "The mean number of neighbours in the generated graph, roughly."},
    {"dataset.generate.features", "The number of features of each vertex in the generated graph."},
    {"dataset.generate.classes", "The number of classes in the generated graph."},
    {"dataset.generate.seed", "The random seed of the generated graph."},
    {"model.type",
     "The model. If it is not set, a graph with relations gets `rgcn`, and else labels on edges get `sage`. A program "
     "of your own can register further names."},
    {"model.layers",
     "The number of layers, from 1 to 64, like PyG's `num_layers`. If it is not set, labels on edges with learned rows "
     "get 1."},
    {"model.hidden", "The number of channels between two layers, like PyG's `hidden_channels`."},
    {"model.heads",
     "The number of attention heads. Each head has an equal part of the `model.hidden` channels, and a layer that "
     "gives the scores averages its heads."},
    {"model.dropout", "The probability of dropout between layers, and on attention coefficients."},
    {"model.input_dropout",
     "The probability of dropout on the input features. Above 0 it can cost time, because Graft can no longer "
     "aggregate the features once and reuse the result in every epoch."},
    {"model.norm",
     "With `batch`, each channel is normalised over all vertices of the graph; with `layer`, each vertex is normalised "
     "over its channels; `none` does neither. The norm follows each of the `model.layers` unless it gives the scores, "
     "and is also used inside the MLP of `gin`."},
    {"model.residual",
     "With `true`, each layer that goes from `model.hidden` channels to as many adds its input to its output, after "
     "the norm, ReLU and dropout. Without linear layers before and after, that is every layer but the first and the "
     "last."},
    {"model.linear_residual",
     "With `true`, each message-passing layer adds a linear map of its input to its output, before the norm."},
    {"model.pre_layers",
     "So many linear layers, each with ReLU and dropout, come before the first message-passing layer."},
    {"model.post_layers",
     "So many linear layers come after the last message-passing layer, with ReLU and dropout between them. The last "
     "one gives the scores."},
    {"model.jk",
     "PyG's jumping knowledge: the scores come from a linear layer on the `last` layer's output, on all layers' "
     "outputs side by side (`cat`), or on their `max`. With `none`, the last layer gives the scores."},
    {"model.aggr", "Whether a layer takes the `mean`, the `max` or the `sum` of a vertex's neighbours."},
    {"model.recency",
     "The power, from 0 to 4, by which an edge's weight falls with its age. `gcn` uses such weights, and above 0 so do "
     "`sage` and `rgcn`. If it is not set, dated labels get `2`."},
    {"model.hops", "The number of propagation steps, which PyG calls `K`."},
    {"model.alpha", "The share of each step's result that comes from the vertex's initial row."},
    {"model.theta", "The weights of layer l have the strength log(theta / l + 1)."},
    {"model.outputs", "The width of a link model's embeddings. With `0`, it is `model.hidden`."},
    {"model.embedding",
     "Each vertex gets a learned row of this width, which is put after its features. If it is not set, a graph without "
     "features gets rows of the width `model.hidden`, where those help more than its degrees. For `lightgcn`, `0` "
     "means the width of the embeddings."},
    {"model.bases", "With a number above 0, each relation's weight is a mix of so many that all share."},
    {"model.by_relation",
     "With `true`, the layers have weights for each relation. With `auto`, they have them if the graph has relations."},
    {"model.init_from",
     "The weights to start from or to predict with: a safetensors file with PyG's tensor names, or a run's folder, "
     "which stands for its `best.safetensors`. Weights that Graft wrote also supply the model and dataset keys that "
     "they were trained with."},
    {"model.options",
     "The settings of a model that you registered yourself, as in `model.options.step=1.5`. A setting that the model "
     "does not read is an error."},
    {"link.decoder",
     "A pair's score is the `dot` product of its ends' embeddings, or comes from an `mlp` on their element-wise "
     "product. `distmult` weighs the dot product by a vector for each relation, and `complex` (ComplEx) also tells (u, "
     "v) from (v, u). If it is not set, directed pairs and pairs of several relations get `complex`. A program of your "
     "own can register further names."},
    {"link.loss",
     "With `bce`, the loss is the mean binary cross-entropy over positives and negatives together. With `bpr`, each "
     "positive is compared with each of its negatives, and with `softmax` with all of them at once."},
    {"link.negatives", "So many negatives are drawn for each positive, anew for each update."},
    {"link.batch_size",
     "Each update takes so many positives, and computes only what they need. Under a split by time, they are of one "
     "period and see only the edges before it, and the default is a tenth. With `0`, it takes all, and sees all "
     "training edges."},
    {"link.hide_pairs",
     "No message passes between the two ends of a positive during its own update, as none does for a held-out pair. It "
     "needs `link.batch_size`."},
    {"link.pool",
     "The negatives of one update come from so many vertices, whose embeddings all ranks share. With `0`, they come "
     "from all, which puts every embedding on every link."},
    {"train.epochs",
     "The number of epochs. Each takes every training label once. If it is not set, labels in time or on edges get "
     "about 500 updates."},
    {"train.batch_size",
     "Each update takes so many training labels, and computes only what they need. With `0`, it takes all. If it is "
     "not set, labels in time or on edges get a tenth."},
    {"train.fanout",
     "Training samples about so many neighbours of a vertex at each hop, from the outputs inward. Further hops, and "
     "those with `-1`, take all."},
    {"train.updates_per_epoch",
     "An epoch ends after so many batches, and the next goes on from there. With `0`, it ends after all labels."},
    {"train.lr", "Adam's learning rate."},
    {"train.weight_decay",
     "The optimizer's `weight_decay`, which applies to all parameters. If it is not set, labels on edges with learned "
     "rows get some."},
    {"train.optimizer",
     "PyTorch's `adam`, or its `adamw`, which decays the weights themselves and leaves the gradients alone."},
    {"train.clip_grad_norm",
     "If the norm of all gradients together is above this number, they are scaled down to it, as by PyTorch's "
     "`clip_grad_norm_`. With `0`, they never are."},
    {"train.seed", "The random seed of the initial weights and the dropout masks."},
    {"train.eval_every",
     "Graft evaluates the validation and test splits every so many epochs, and always after the last epoch. With `0`, "
     "it evaluates only after the last. If it is not set and a metric ranks very many candidates, evaluations are "
     "spaced to take about a fifth of the run."},
    {"train.checkpoint_every",
     "Graft writes a checkpoint every so many epochs, and at the end. With `0`, it writes one only when the run is "
     "stopped, or before it measures the cluster again."},
    {"train.resume",
     "With `true`, training continues from the newest checkpoint in `output`. If there is none, it starts at epoch 1."},
    {"train.max_seconds",
     "The run saves a checkpoint and stops before this many seconds have passed since it started. With `0`, there is "
     "no time limit."},
    {"train.schedule.type",
     "After any warm-up, `constant` keeps the learning rate at `train.lr`, and `cosine` lowers it to 0 over the "
     "remaining epochs. With `step`, it is multiplied by `train.schedule.step_factor` every "
     "`train.schedule.step_epochs` epochs."},
    {"train.schedule.warmup_epochs", "During this many first epochs, the learning rate rises linearly to `train.lr`."},
    {"train.schedule.step_epochs",
     "Under the `step` schedule, the learning rate drops every so many epochs, counted from the end of the warm-up."},
    {"train.schedule.step_factor", "Under the `step` schedule, each drop multiplies the learning rate by this number."},
    {"train.metrics",
     "The metrics to compute, out of `accuracy`, `micro_f1`, `macro_f1`, `precision`, `recall`, `roc_auc` and "
     "`average_precision` for classification, `rmse` and `mae` for regression, `roc_auc`, `average_precision`, `mrr`, "
     "`hits@K`, "
     "`recall@K` and `ndcg@K` for links, and `loss`. The validation value of the first decides which epoch is the "
     "best. If the list is empty, Graft uses the task's usual metrics."},
    {"train.patience",
     "Training stops early at the first evaluation that comes at least this many epochs after the best epoch. With "
     "`0`, it never stops early."},
    {"train.class_weights",
     "The classes' weights in the training loss: a list with one number for each class, in the order that `graft info` "
     "prints, or `balanced` to give rare classes more weight. With `none` or an empty list, all classes count the "
     "same."},
    {"train.positive_class",
     "The class that you want to find, if there are two. `precision`, `recall`, `average_precision` and the threshold "
     "are about it. If it is not set, it is a rare class, or else the second that `graft info` lists."},
    {"train.favor_rare_class",
     "With `true`, a class that under 35% of the labels have, of two, is the positive one, and unless "
     "`train.metrics` is set, a metric that sees rare classes picks the best epoch."},
    {"train.trace_epochs",
     "Graft records what each rank does during this many first epochs, and writes that timeline to `trace.json`."},
    {"train.tensorboard", "With `true`, the run also writes its metrics as an event file, for `tensorboard --logdir`."},
    {"predict.embeddings",
     "The layers, counted from 1, whose outputs `graft predict` also writes, as `embeddings-LAYER.npy`. With `all`, it "
     "writes those of every layer."},
    {"predict.format",
     "With `csv`, `graft predict` writes `predictions.csv`. With `parquet`, it writes `predictions.parquet`, and the "
     "embeddings as Parquet tables with your ids."},
    {"predict.vertices",
     "A table of ids, with times if the labels had them. `graft predict` computes and writes only those vertices, in "
     "that order."},
    {"predict.pairs",
     "A table of sources and targets, whose scores `graft predict` writes: to `scores.csv` for links, and else to "
     "`predictions.csv`. It computes only their "
     "ends."},
    {"predict.add",
     "A folder of new rows. For `graft predict`, each of its files joins the dataset's table of the same name."},
    {"predict.changed_columns",
     "The columns that `graft predict` accepts although far more of their cells are empty, or have unknown categories, "
     "than in training."},
    {"predict.top_k",
     "With a link model, `graft predict` writes so many best targets for each source to `recommendations.csv`, without "
     "those that it has an edge to."},
    {"sweep",
     "A map from keys to the lists of values that `graft sweep` tries, as in `{train.lr: [0.01, 0.001], train.seed: "
     "[0, 1, 2]}`. The other commands ignore it."},
    {"device",
     "With `auto`, a rank (one process of the job) takes a GPU that no other rank has, or else the CPU. With `cuda` it "
     "must have a GPU, which it may share, and with `cpu` it uses the CPU. Give one value for all ranks, or a list "
     "with one for each."},
    {"tf32",
     "With `true`, matrix products on a GPU may use TensorFloat-32, which rounds their inputs to 11 significant bits."},
    {"threads",
     "The number of threads of each rank. With `0`, Graft takes `OMP_NUM_THREADS` if that is set, and otherwise "
     "divides each host's physical cores among its ranks."},
    {"cluster",
     "With `measure`, the job starts by measuring the speed of its ranks and links. Any other value is the path of a "
     "cluster file, such as `graft profile` writes, and Graft plans from that file without measuring."},
    {"plan.path",
     "A folder that `graft partition` wrote, whose plan the job uses instead of making one. The key `cluster` and the "
     "other `plan` keys then matter only if the job plans again while it runs."},
    {"plan.parts",
     "A file that assigns each vertex to a rank, which replaces Graft's own partition. It has one rank number on each "
     "line, as `gpmetis` writes, or is a table of ids and rank numbers."},
    {"plan.mapping",
     "With `tree`, Graft splits the graph across the slowest links first, then within each group of ranks, and moves "
     "vertices until all ranks take about equally long. With `flat`, METIS splits it once, into parts in proportion to "
     "the ranks' speeds. With `equal`, METIS makes equal parts, which go to the ranks in order."},
    {"plan.replicate",
     "With `true`, a rank may compute the embedding of another rank's vertex itself, where that is quicker than "
     "receiving it."},
    {"plan.relay",
     "With `true`, ranks may forward embeddings for each other. An embedding then crosses a slow link once however "
     "many ranks behind it need it, and can avoid a slow connection between two ranks."},
    {"plan.partial_sums",
     "With `true`, a rank may add up its messages to another rank's vertex and send the one sum, where that means less "
     "traffic."},
    {"plan.prune",
     "With `true`, training skips the embeddings that cannot affect the loss, and evaluation skips those that cannot "
     "affect a metric. The results are the same either way."},
    {"plan.drop_ranks",
     "With `true`, a rank gets no work if the job is predicted to be faster without it. With `false`, every rank gets "
     "at least half of its fair share of the training work, judged by its speed. This applies only under "
     "`plan.mapping=tree`, without `plan.parts`."},
    {"plan.coarsen_edges",
     "If the graph has more edges than this, counting both directions, Graft merges groups of nearby vertices before "
     "METIS partitions it. That saves time and memory in planning, and training still uses the whole graph."},
    {"plan.adapt",
     "With `true`, a running job measures the cluster again when its epochs become much slower or faster, and makes a "
     "new plan if a rank or link has changed speed. It also does if its first epochs show that other ranks would be "
     "faster."},
    {"plan.recompute",
     "With `true`, the backward pass repeats each layer's aggregation instead of storing its result, and works through "
     "the vertices in small blocks. That saves memory and costs time. With `auto`, Graft does so only if the job does "
     "not fit in memory otherwise, and with `false` never."},
    {"plan.offload",
     "With `true`, each rank keeps its features, edges and saved activations in temporary files, or on a GPU its saved "
     "activations in the host's memory. With `auto`, a rank moves only as much as it must for the job to fit, and with "
     "`false` nothing."},
    {"plan.cache",
     "With `true`, Graft keeps the order of the vertices and the plan in `~/.cache/graft`, so that the same job starts "
     "sooner the next time. With `auto`, it does so for graphs of 100,000 edges or more."},
    {"comm.planes",
     "Network interfaces or IPv4 subnets, as in `[eth1, 10.2.0.0/16]`. Graft spreads the traffic between hosts over "
     "all of them, and carries on if one fails. If the list is empty, MPI carries all traffic."},
    {"comm.timeout_seconds",
     "If a rank is killed, frozen or cut off, the job ends within this many seconds. A rank that is only slow or busy "
     "does not count as lost."},
    {"comm.compress",
     "With `int8`, embeddings and all gradients cross the links that bind an epoch as bytes. With `bf16`, embeddings "
     "and their gradients cross them as bfloat16. Both make the results depend on the plan. With `none`, only zeros "
     "are left out, which is exact."},
    {"comm.islands",
     "The library that sums gradients within an island, which is a group of ranks with the same kind of device and "
     "equally fast links. With `auto`, it is NCCL if each of the ranks has a GPU of its own, and otherwise MPI. The "
     "values `mpi` and `gloo` name a library, and `none` makes Graft treat each rank separately."},
    {"comm.cuda_aware",
     "With `true`, embeddings go from a GPU's memory straight to MPI, and with `false` they are first copied to the "
     "host's memory. With `auto`, they go straight if Open MPI says that it supports this and NCCL is not in use, "
     "since the two together can deadlock. `true` is refused if Open MPI says that it does not."},
    {"output",
     "The folder for the results. If it is not set, it is `runs/NAME`, where `NAME` is the name of the configuration "
     "file without its ending."},
    {"overwrite",
     "With `true`, a command may replace results that Graft wrote, once its own are whole. With `false`, it refuses "
     "to. No other file is ever replaced."},
});

}  // namespace

std::string_view meaning_of_key(std::string_view key) {
  const auto* const found = std::ranges::find(kMeanings, key, &Meaning::key);
  return found == kMeanings.end() ? "" : found->text;
}

}  // namespace graft
