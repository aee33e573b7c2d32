"""The entry point: the commands, and errors as one line."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from ddfa_rt.cli import brief_errors, exit_on_broken_pipe
from ddfa_rt.cli.align import align
from ddfa_rt.cli.batch import batch
from ddfa_rt.cli.info import info
from ddfa_rt.cli.track import track
from ddfa_rt.cli.train import train
from ddfa_rt.io.secrets import redact

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (track, align, batch, info, train):
    app.command()(exit_on_broken_pipe()(command))  # Left to Typer, it would pass for an error.


@app.callback(invoke_without_command=True)
def root(show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Dense 3D face tracking, out to full profile."""
    if show_version:
        print(version("ddfa-rt"))
        raise typer.Exit


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    with brief_errors():
        try:
            sys.exit(app(prog_name="ddfa-rt", standalone_mode=False))
        except typer.Abort:
            sys.exit(130)
        except typer.TyperException as error:
            print(
                f"ddfa-rt: {redact(error.format_message())}" if sys.argv[1:] else error.format_message(),
                file=sys.stderr,
            )
            sys.exit(2)
