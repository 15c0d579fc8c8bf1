"""The `fleet` setting: where a coordinator finds its workers."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from sowloop.model.form import Form, Name, Seconds
from sowloop.model.terms import Sow

TASK_QUEUE = "sowloop"
UNSANDBOXED = "a worker runs nothing outside the sandbox, where its key is"


def check_address(text: str) -> str:
    found = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", text, re.ASCII)
    if not found or not 0 < int(found[2]) < 65536:
        # The message must not repeat the value: a URL may hold a password.
        raise ValueError("expected HOST:PORT, such as temporal.example.org:7233, with no scheme")
    return text


def check_store(text: str) -> str:
    if not re.fullmatch(r"/.*|file:///.*|s3://[a-z0-9][a-z0-9.-]+(/[^?#]*)?", text) or "::" in text:
        raise ValueError(
            "expected the absolute path of a folder that every machine shares, or s3://BUCKET/PREFIX;"
            " S3's endpoint and keys come from each machine's AWS_* variables"
        )
    return text


class Fleet(Form):
    address: Annotated[str, AfterValidator(check_address)] = Field(description="Temporal's, as HOST:PORT.")
    store: Annotated[Name, AfterValidator(check_store)] = Field(description="A shared folder, or s3://BUCKET/PREFIX.")
    namespace: Name | None = Field(None, description="By default $TEMPORAL_NAMESPACE, or `default`.")
    task_queue: Name = Field(TASK_QUEUE, description="Workers must be given the same.")
    heartbeat: Seconds = Field(30, ge=2, description="A worker that is silent for this long loses its job to another.")
    patience: Seconds = Field(30, description="How long to wait for a server that is down, or for any worker.")


def obstacle(fleet: Fleet | None, sow: Sow) -> str | None:
    """Why work under this SOW can't be done where the settings send it."""
    if fleet and sow.grants.unsandboxed:
        return f"{UNSANDBOXED}; drop the `unsandboxed` grant, or `fleet`"
    if not fleet and sow.checked_by == "another_worker":
        return "`checked_by: another_worker` needs two workers; set `fleet` in sowloop.yaml"
    return None
