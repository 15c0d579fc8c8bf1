"""Serve the pages on loopback, from a thread, which leaves the terminal free to ask for a passphrase."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Thread

import uvicorn

from sowloop.core.errors import BadUsage
from sowloop.web.app import application
from sowloop.web.context import WebContext
from sowloop.web.guard import ADDRESS, WebAccess


@dataclass(frozen=True)
class WebServer:
    """A running server, and the link that opens it."""

    link: str
    thread: Thread

    def wait(self) -> None:
        """Block until the server stops."""
        self.thread.join()


@contextmanager
def serving(context: WebContext, port: int = 0) -> Iterator[WebServer]:
    """Serve during the block. The link works at once, and decisions that are under way are finished at the end."""
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        remedy = "leave --port out, and any free one is taken"
        raise BadUsage(f"port {port} can't be had: {error.strerror}; {remedy}") from None
    with listener:
        access = WebAccess(listener.getsockname()[1])
        config = uvicorn.Config(
            application(context, access),
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,  # it would hold the token
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield WebServer(access.link, thread)
        finally:
            context.close()  # while the pages still answer, so that they can show how the last decision ended
            server.should_exit = True
            thread.join()
