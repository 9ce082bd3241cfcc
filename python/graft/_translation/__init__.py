"""Runs a model that is written against whole tensors on one rank's share of the graph.

In each pass the model's `forward` gets `LazyTensor`s, which have the whole graph's shapes and no values. A `Recorder`
intercepts what it does with them, and picks a rule that turns each call into `Node`s or refuses what could not be
exact. The rules see only the `Recording`, which holds the pass's state. `patterns` and `fusion` find the engine's fused
operations among the nodes, and an `Evaluator` gives each hop a step and computes the rank's rows.

Imports point one way: from `translation` to `recorder`, the rules, `recording`, `evaluator` and `nodes`. Of the rest of
the package, only `_engine` and `_errors` may be imported here.

Only `rgcn` replaces a convolution by its class. Any other, PyG's or a user's own, is treated by what it computes.
"""
