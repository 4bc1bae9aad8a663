"""The monitor's commands on their own, with the error handling of `streameval`."""

import sys

import typer

from streameval.cli.failures import in_one_line
from streameval.cli.monitor import app


def main(arguments):
    command = typer.main.get_command(app)
    return in_one_line(lambda: command.main(arguments[1:], standalone_mode=False) or 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
