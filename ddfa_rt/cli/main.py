"""The entry point: the commands, and errors as one line."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated

import typer

from ddfa_rt.cli.align import align
from ddfa_rt.cli.info import info
from ddfa_rt.cli.track import track
from ddfa_rt.cli.train import train
from ddfa_rt.io.secrets import redact

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
for command in (track, align, info, train):
    app.command()(command)


@app.callback(invoke_without_command=True)
def root(show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Dense 3D face tracking, out to full profile."""
    if show_version:
        print(version("ddfa-rt"))
        raise typer.Exit


@contextmanager
def brief_errors(program: str = "ddfa-rt") -> Iterator[None]:
    """Report what a user can mend in one line, with no traceback and no password, and exit."""
    warnings.showwarning = lambda message, *_, **__: print(f"{program}: warning: {redact(str(message))}", file=sys.stderr)
    try:
        yield
    except BrokenPipeError:  # The reader of standard output has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        told = isinstance(error, OSError) and error.strerror and not error.filename
        sys.exit(f"{program}: {' '.join(redact(str(error.strerror if told else error)).splitlines())}")  # type: ignore[union-attr]


def main() -> None:
    with brief_errors():
        try:
            sys.exit(app(prog_name="ddfa-rt", standalone_mode=False))
        except typer.Abort:
            sys.exit(130)
        except typer.TyperException as error:
            print(f"ddfa-rt: {redact(error.format_message())}" if sys.argv[1:] else error.format_message(), file=sys.stderr)
            sys.exit(2)
