"""The `smmseg` command.

Command modules import NumPy and the workflows inside their functions, so `--help` stays quick.
"""

import os
import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line and exit with its code."""
    # smmseg runs its own threads, and BLAS would start one more set under each.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from smmseg.cli.app import app
    from smmseg.cli.console import say
    from smmseg.workflows.failure import EXPECTED, explain

    try:
        app(arguments, prog_name="smmseg")
    except EXPECTED as error:
        say(f"error: {explain(error)}")
        sys.exit(2)
