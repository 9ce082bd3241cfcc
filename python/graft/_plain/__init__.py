"""The built-in models in plain torch and PyG.

These files are joined into one that users take with them. So they import nothing of Graft's but each other, and that
in single lines.
"""
