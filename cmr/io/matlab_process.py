"""The program that reads MATLAB files for `cmr.io.matlab`, which says why it runs apart.

It answers each pickled (path, bytes allowed) on its input with the variables, or with an error.
"""

import pickle
import sys
from contextlib import suppress
from pathlib import Path


def serve() -> None:
    from pymatreader import read_mat

    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        path, allowed = pickle.load(sys.stdin.buffer)
        with suppress(ImportError, ValueError, OSError):  # Only Linux has such a limit.
            import resource

            # Some allocators reserve far more than they use, so count from what is there.
            pages = int(Path("/proc/self/statm").read_text().split()[5])
            allowed += pages * resource.getpagesize()
            hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
            resource.setrlimit(resource.RLIMIT_DATA, (allowed, hard))
        try:
            answer = pickle.dumps(read_mat(path), protocol=5)
        except Exception as error:
            answer = pickle.dumps(str(error) or type(error).__name__)
        sys.stdout.buffer.write(answer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
