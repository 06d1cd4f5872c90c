"""The other tools, and how the suite calls them.

Each indexing peer is a module with `index(store, files)` and `search(store, pattern, literal, words)`,
which `python -m bench.peers` runs in a process of its own. Keep imports here light: the peers pay for them.
"""
