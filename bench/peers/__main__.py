"""`python -m bench.peers PEER index STORE FILE_LIST`, or `PEER search STORE PATTERN LITERAL WORD...`."""

import importlib
import sys

name, action, store, *arguments = sys.argv[1:]
peer = importlib.import_module(f"bench.peers.{name}")
if action == "index":
    with open(arguments[0]) as listing:
        peer.index(store, listing.read().splitlines())
else:
    peer.search(store, arguments[0], arguments[1], arguments[2:])
