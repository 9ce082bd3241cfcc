"""Runs a model that is written against whole tensors on one rank's share of the graph.

In each pass the model's `forward` gets `Lazy` tensors, which have the whole graph's shapes and no values. A `Recorder`
turns what it does with them into `Node`s, and refuses what could not be exact. `patterns` and `fusion` find the
engine's fused operations among the nodes, and an `Evaluator` gives each hop a step and computes the rank's rows.

Nothing here knows a convolution by its class, so a user's own is treated as PyG's are.
"""
