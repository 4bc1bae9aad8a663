"""The `streameval` command."""

from collections.abc import Sequence

from streameval.cli import exits

exits.guard_start()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    from streameval.cli.failures import in_one_line
    from streameval.extras import needs_extra

    def run() -> int:
        with needs_extra("cli"):
            from streameval.cli import app

        exits.end_start()
        return app.run(arguments)

    return in_one_line(run)
