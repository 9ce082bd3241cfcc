"""Runs a script's own calls of a model on the ranks.

Every rank runs the whole script, and holds its data. `methods` intercepts the model's calls, and a `ScriptRecorder`
turns what they do with the graph's tensors into the nodes of `_translation`. The script gets `ScriptTensor`s, and
nothing is computed until it needs values. The `Executor` then has the ranks meet and run a pass, which is planned when
its kind first occurs. What has no rule is computed by torch on whole tensors, alike on every rank.

A plain tensor has the same value, and the same whole gradient, on every rank.

Imports point one way: from `attachment` to `methods`, `recorder`, `values`, `executor`, `team`, `program` and `shares`.
"""
