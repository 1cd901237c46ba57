"""The `unest` command: its subcommands, and how a failure reaches the user."""

import logging
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from unest.cli.console import MessageHandler, say
from unest.errors import UnestError
from unest.version import __version__

COMMANDS = ("demo", "inspect", "train", "translate", "evaluate", "compare", "attention", "export")

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in COMMANDS:
    app.command(name)(getattr(import_module(f"unest.cli.{name}"), name))


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
    plugin: Annotated[
        list[Path] | None, typer.Option(help="First run this Python file, which adds a method of your own.")
    ] = None,
) -> None:
    """Translate between MR, CT and PET with models learnt from unpaired scans.

    For research; not a medical device. Start with: unest demo
    """
    if version or context.invoked_subcommand is None:
        typer.echo(f"unest {__version__}" if version else context.get_help())
        raise typer.Exit
    for path in plugin or ():
        from unest.jobs.plugins import run_plugin

        run_plugin(path)


def main() -> None:
    logger = logging.getLogger("unest")
    logger.setLevel(logging.INFO)
    logger.handlers = [MessageHandler()]
    try:
        app(prog_name="unest")
    except UnestError as error:
        say(f"error: {error}")
        sys.exit(1)
