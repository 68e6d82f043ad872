"""The `qpf` command. This module imports little, so that stop signals are handled at once."""

from sweep.cli import signals


def main() -> None:
    with signals.exiting_at_once():
        from sweep.cli.process import run_command

        run_command()
