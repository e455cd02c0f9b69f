"""The command line: arguments in, text out."""


def main(arguments: list[str] | None = None) -> int:
    """Run one command, by default the process's own, and return its exit status."""
    from vidspan.cli.app import run

    return run(arguments)
