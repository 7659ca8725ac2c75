"""What the commands that serve the dashboard share."""

import os
import signal
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from incremental_info._cli import options

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from incremental_info._serving.server import Server

serving_options = options.together(
    click.option(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="The address to listen on. The default is this machine only.",
    ),
    click.option(
        "--port",
        type=click.IntRange(0, 65_535),
        default=8765,
        metavar="N",
        help="The port to listen on. The default is 8765; 0 picks a free one.",
    ),
    click.option(
        "--allow-host",
        multiple=True,
        metavar="NAME",
        help="A host name that the dashboard may be reached by. Repeatable.",
    ),
)


def listening(flags: Mapping[str, Any]) -> socket.socket:
    from incremental_info._serving.server import listening_on

    host, port = flags["host"], flags["port"]
    try:
        return listening_on(host, port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise click.ClickException(
            f"cannot listen on {host}, port {port} ({cause}): choose another --host or --port"
        ) from None


def serve(app: "ASGIApp", listener: socket.socket, flags: Mapping[str, Any]) -> "Server":
    from incremental_info._serving.server import Server

    server = Server(app, listener, flags["host"], flags["allow_host"])
    click.echo(f"Serving the dashboard at {server.url}", err=True)
    return server


@contextmanager
def stopping_on_signals() -> Iterator[threading.Event]:
    """A flag rather than an exception, so that no block is ever left half counted."""
    stop = threading.Event()
    numbers = signal.SIGINT, signal.SIGTERM
    previous = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
