"""Progress with the time left: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import typer

from unest.cli.console import messages, say
from unest.errors import Interrupted

SECONDS_BETWEEN_LINES = 30.0


@contextmanager
def progress_display() -> Iterator[Callable[[str, float], None]]:
    """Yield a function that takes the stage, such as "training: warm start", and the share that is done."""
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[left]}"))
    starts: dict[str, tuple[float, float]] = {}
    shares: dict[str, float] = {}
    last_line = time.monotonic() - SECONDS_BETWEEN_LINES + 5
    bar = Progress(*columns, console=messages, transient=True, refresh_per_second=2)
    task = bar.add_task("starting", total=1, left="")

    def show(stage: str, share: float) -> None:
        nonlocal last_line
        now, share = time.monotonic(), min(share, 1)
        if share < shares.get(job := stage.partition(":")[0], 0):  # the next run of a comparison
            del starts[job]
        shares[job] = share
        began, share_then = starts.setdefault(job, (now, share))
        left = f"{share:.0%}"
        if share > share_then:
            minutes, seconds = divmod(round((now - began) * (1 - share) / (share - share_then)), 60)
            left += f", {minutes}:{seconds:02} left"
        bar.update(task, description=stage, completed=share, left=left)
        if not messages.is_terminal and now - last_line >= SECONDS_BETWEEN_LINES:
            last_line = now
            say(f"{stage} {left}")

    try:
        with bar if messages.is_terminal else nullcontext():
            yield show
    except Interrupted as stop:
        say(str(stop))
        raise typer.Exit(128 + stop.signal) from None
