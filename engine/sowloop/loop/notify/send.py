"""Send one notification to one target. An error never quotes a URL, since that is often its password."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from sowloop.model.data import canonical
from sowloop.model.errors import MachineFault, needing
from sowloop.settings.notify import Notification, Target


def send(notification: Notification, target: Target, root: Path, path: tuple[str, ...]) -> None:
    """Raises MachineFault."""
    body = canonical(notification.whole())
    if target.command:
        _by_command(target.command, body, target.timeout, root, path)
    elif target.url and target.url.lower().startswith(("http://", "https://")):
        _by_webhook(target.url, body, target.timeout)
    elif target.url:
        _by_apprise(target.url, notification)


def _by_command(command: str, body: bytes, timeout: float, root: Path, path: tuple[str, ...]) -> None:
    env = {**os.environ, "PATH": os.pathsep.join((*path, os.environ.get("PATH", os.defpath)))}
    # Files, not pipes: a child that the command leaves behind would keep a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
        given.write(body + b"\n")
        given.seek(0)
        with subprocess.Popen(
            ["/bin/sh", "-c", command], cwd=root, env=env, stdin=given, stdout=said, stderr=said, start_new_session=True
        ) as process:
            try:
                code = process.wait(timeout)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise MachineFault(f"the command didn't end in {timeout:g} s") from None
        if code:
            said.seek(0)
            raise MachineFault(f"the command exited {code}: {said.read(200).decode(errors='replace')}".strip(": \n"))


def _by_webhook(url: str, body: bytes, timeout: float) -> None:
    import httpx2

    try:
        # As a stream, so that the reply's body, which may never end, is never read.
        with httpx2.stream(
            "POST", url, content=body, headers={"content-type": "application/json"}, timeout=timeout
        ) as reply:
            if not reply.is_success:
                raise MachineFault(f"the webhook answered {reply.status_code}")
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise MachineFault(f"the webhook couldn't be reached: {type(error).__name__}") from None


def _by_apprise(url: str, notification: Notification) -> None:
    with needing("notify"):
        from apprise import Apprise, NotifyFormat
    apprise, scheme = Apprise(), url.partition(":")[0]
    if not apprise.add(url):
        raise MachineFault(f"Apprise can't use this {scheme}:// URL")
    if not apprise.notify(notification.text, f"sowloop: {notification.event}", body_format=NotifyFormat.TEXT):
        raise MachineFault(f"Apprise couldn't deliver to {scheme}://")
