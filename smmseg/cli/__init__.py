"""The `smmseg` command.

Command modules import NumPy and the workflows inside their functions, so `--help` stays quick.
"""

import atexit
import gc
import os
import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line and exit with its code."""
    # smmseg runs its own threads, and BLAS would start one more set under each.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching the imported modules for cycles, on the way in and out, is a tenth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        from smmseg.cli.app import run

        run(arguments)
    except KeyboardInterrupt:
        # Left uncaught, it makes Python clean up and die by SIGINT, which stops a shell loop too.
        sys.excepthook = lambda *_: None
        raise
