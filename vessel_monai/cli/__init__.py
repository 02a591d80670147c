"""The `vessel-monai` command. Exit status: 0 all done, 1 some input failed, 2 wrong call."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from vessel_monai.cli import commands
from vessel_monai.cli.arguments import make_parser
from vessel_monai.errors import InputError, UsageError, explain, printable, root_cause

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
        cause = root_cause(error)
        if arguments.traceback:
            raise
        for line in str(cause).splitlines() if isinstance(cause, InputError) else [explain(cause)]:
            print(f"vessel-monai: {printable(line)}", file=sys.stderr)
        return 2 if isinstance(cause, UsageError) else 1
    return 0
