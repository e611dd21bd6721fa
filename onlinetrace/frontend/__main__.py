"""Started by rank 0's agent, with the Job as JSON on standard input."""

import gc
import os
import sys

from onlinetrace.job import Job


def main() -> None:
    job = Job.model_validate_json(sys.stdin.buffer.read())
    # Imports are a third quicker without collections, and what they made need never be scanned again.
    gc.disable()
    from onlinetrace.analyses import steps
    from onlinetrace.frontend import loop
    from onlinetrace.tree.root import Root

    gc.freeze()
    gc.enable()
    root = Root(job, steps.merge)
    try:
        loop.serve(job, root)
    finally:
        root.close()
    os._exit(0)  # the ranks are waiting, and tearing the interpreter down takes a while


if __name__ == "__main__":
    main()
