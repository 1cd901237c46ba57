"""Text for the terminal. Results go to standard output, everything else to standard error."""

import logging
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from unest.evaluation.tables import Table

results = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True)


def printable(text: str) -> str:
    """Spell out control characters, so that a file name or a series description cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    messages.print(printable(text), soft_wrap=True)


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show(table: "Table") -> None:
    from rich import box
    from rich.table import Table as Grid

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False)
    for index, heading in enumerate(table.header):
        grid.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(printable, row))
    results.print(grid)
    results.print()
