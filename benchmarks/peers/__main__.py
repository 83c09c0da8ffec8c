"""Call MODULE FUNCTION on one core, with arguments from stdin and figures to stdout, as JSON."""

import json
import os
import sys
from importlib import import_module

if __name__ == "__main__":
    # Before the import, because XLA sizes its thread pool by the cores that it may use.
    pinned = hasattr(os, "sched_setaffinity")
    if pinned:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    try:
        module = import_module(f"benchmarks.peers.{sys.argv[1]}")
    except ModuleNotFoundError as error:
        print(json.dumps({"missing": error.name}))
        sys.exit()
    figures = getattr(module, sys.argv[2])(**json.load(sys.stdin))
    figures["note"] += "" if pinned else "; not pinned to one core"
    print(json.dumps(figures))
