"""The entry point. It loads only the command that runs, and turns each failure into one line."""

import functools
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

from swarmseg.cli import console
from swarmseg.core.errors import UsageError, explain
from swarmseg.version import __version__

COMMANDS = {
    "segment": "Sort pixels into classes.",
    "objects": "Find, number and measure cells, grains or pores.",
    "regions": "Split images into connected regions.",
    "edges": "Find edges, one pixel thin.",
    "change": "Mark what changed between two dates.",
    "measure": "Measure each object of a label image.",
    "track": "Follow a window through a time series.",
    "design": "Design a cellular network's template.",
    "group": "Sort a folder of pictures into groups.",
    "compare": "Compare methods on one image, in a web page.",
    "score": "Score labels against a truth.",
    "demo": "Try every job on sample pictures.",
}
_INTERRUPTED = 130
# At Python's own 700 and 10, the collector searches the lasting objects of Numba and Dask again
# and again as they are imported, which takes a quarter of the start.
_COLLECTION_THRESHOLDS = (50_000, 20)


def main() -> None:
    """Run the command line as a process of its own."""
    for stop in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(stop) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(stop, signal.default_int_handler)  # So partial files are removed.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    status = run()
    gc.freeze()  # Collecting Numba's objects on the way out takes longer than a small job.
    sys.exit(status)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line, by default the process's own, and return its exit status."""
    words = sys.argv[1:] if arguments is None else arguments
    try:
        app = build_app(next((word for word in words if word in COMMANDS), None))
        command = typer.main.get_command(app)
        status = command.main(arguments, "swarmseg", standalone_mode=False) or 0
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except typer.TyperException as error:
        console.error(error.format_message())
        return error.exit_code
    except Exception as error:
        if os.environ.get("SWARMSEG_DEBUG"):
            raise
        cause = error.__cause__ if isinstance(error, typer.Abort) else None  # an EOFError
        console.error(explain(cause or error))
        return 2 if isinstance(error, UsageError) else 1
    if status == _INTERRUPTED:
        console.note("Interrupted. Finished files are whole; nothing partial was left.")
    return status


def build_app(chosen: str | None) -> typer.Typer:
    """The application, in which every command but `chosen` is only a name and a summary."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(invoke_without_command=True)(_root)
    for name, summary in COMMANDS.items():
        if name == chosen:
            from swarmseg.cli.help_page import GroupedCommand

            app.command(name, cls=GroupedCommand, short_help=summary)(_load(name))
        else:
            app.command(name, short_help=summary)(lambda: None)
    return app


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Segment images with no training data. To see it work, run: swarmseg demo"""
    if version:
        console.result(f"swarmseg {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        console.result(context.get_help())
        raise typer.Exit(2)


def _load(name: str) -> Callable[..., None]:
    command = import_module(f"swarmseg.cli.{name}").command

    @functools.wraps(command)
    def attended(**options: Any) -> None:
        with console.attending():
            command(**options)

    return attended
