"""The `vessel-monai` command. Exit status: 0 all done, 1 some input failed, 2 wrong call."""

import sys
from collections.abc import Sequence

from vessel_monai.cli import commands
from vessel_monai.cli.arguments import make_parser
from vessel_monai.errors import UsageError, print_error, root_cause

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    try:
        getattr(commands, arguments.command)(arguments)
    except KeyboardInterrupt:
        again = "with --resume" if arguments.command == "train" else "again"
        print(f"\nvessel-monai: stopped; run the same command {again} to go on", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:
        if arguments.traceback:
            raise
        print_error(error)
        return 2 if isinstance(root_cause(error), UsageError) else 1
    return 0
