"""How a command ends: one message and an exit status, never a traceback for an ordinary mistake."""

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
        print(record.getMessage(), file=sys.stderr)  # looked up now, as a progress bar redirects it


def _leave(status: int, message: str) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(status)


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
        # A batch system's walltime sends SIGTERM, which deserves the same care as Ctrl-C.
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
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
