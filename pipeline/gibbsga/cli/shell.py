"""How a command ends: one message and an exit status, never a traceback for an ordinary mistake."""

import contextlib
import gc
import io
import logging
import signal
import sys
from typing import Any, NoReturn

import click

from gibbsga.errors import InputError, WorkError

_RESUME = "Finished work is kept; run the same command again to resume."


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # the terminal may have hung up
            print(
                record.getMessage(), file=sys.stderr
            )  # looked up now: a progress bar redirects it


def _leave(status: int, message: str) -> NoReturn:
    with contextlib.suppress(OSError):
        click.echo(message, err=True)
    sys.exit(status)


def _interrupt(*_: object) -> None:
    """Raise, unless we are cleaning up after an earlier signal: that cancels jobs, and is brief."""
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    if not error:
        raise KeyboardInterrupt


def _handle_signals() -> None:
    """A walltime's SIGTERM and a dropped connection's SIGHUP deserve the same care as Ctrl-C."""
    signal.signal(signal.SIGINT, _interrupt)
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, not of the alphabet

    def invoke(self, ctx: click.Context) -> Any:
        logging.getLogger("gibbsga").handlers = [_Notices()]
        logging.getLogger("matplotlib").setLevel(logging.ERROR)
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A terminal without Greek is no reason to fail.
            sys.stdout.reconfigure(errors="replace")
        gc.set_threshold(100_000)  # importing and drawing make many objects, and little garbage
        _handle_signals()
        try:
            return super().invoke(ctx)
        except InputError as error:
            _leave(2, f"Error: {error}")
        except WorkError as error:
            _leave(1, f"Error: {error}\nFinished work is kept.")
        except BrokenPipeError:
            raise  # click leaves quietly
        except OSError as error:
            where = f"{error.filename}: " if error.filename else "a write failed: "
            _leave(1, f"Error: {where}{error.strerror or error}. {_RESUME}")
        except MemoryError:
            _leave(1, f"Error: out of memory; use fewer --workers. {_RESUME}")
        except KeyboardInterrupt:
            _leave(130, f"Interrupted. {_RESUME}")
