"""Runs the web application on a thread."""

import ipaddress
import logging
import socket
import threading
from collections.abc import Iterable
from typing import Self

import uvicorn
from starlette.types import ASGIApp

from incremental_info._serving.guard import (
    TOKEN_VARIABLE,
    for_known_hosts,
    needing_token,
    token_in_environment,
)

_LOG = logging.getLogger("incremental_info.monitor")


def listening_on(host: str, port: int) -> socket.socket:
    token_in_environment()  # A blank one is refused before the port is taken.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    # Or each answer on a connection that is kept would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server:
    """A running dashboard at `url`, until `close()` or the end of a `with` block."""

    def __init__(
        self, app: ASGIApp, listener: socket.socket, host: str, allowed_hosts: Iterable[str]
    ) -> None:
        address, port = listener.getsockname()[:2]
        names = {
            "localhost",
            host,
            *([allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts),
        }
        if is_open := not ipaddress.ip_address(address).is_loopback:
            names.add(socket.gethostname())
        if token := token_in_environment():
            app = needing_token(app, token)
        elif is_open:
            _LOG.warning(
                "Warning: %s is open to other machines, and the dashboard has no password: anyone "
                "who can reach it sees your labels and can reset the baseline. Set %s.",
                address,
                TOKEN_VARIABLE,
            )
        self.url = f"http://{f'[{address}]' if ':' in address else address}:{port}/"
        config = uvicorn.Config(
            for_known_hosts(app, {name.lower() for name in names}),
            log_config=None,
            log_level="critical",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop serving, and free the port."""
        while not self._server.started and self._thread.is_alive():
            self._thread.join(0.01)
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
