"""The fields that are read of the replies that only GitHub gives: first REST's, then GraphQL's."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from sowloop.forge.common import Account, Named


class Event(Struct):
    """Something that happened to an issue."""

    id: int
    event: str
    created_at: datetime
    actor: Account | None = None
    label: Named | None = None


class LineComment(Struct):
    """A review's comment on a line or a file."""

    id: int
    created_at: datetime
    body: str
    path: str
    user: Account | None = None
    line: int | None = None  # null once the line has changed
    side: str = "RIGHT"
    in_reply_to_id: int | None = None
    pull_request_review_id: int | None = None


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    annotations_count: int = 0


class _App(Struct):
    slug: str = ""


class CheckRun(Struct):
    """The latest run of one check."""

    id: int
    name: str
    output: _Output
    conclusion: str | None = None
    app: _App | None = None


class CheckRuns(Struct):
    """One page of a commit's check runs."""

    total_count: int
    check_runs: list[CheckRun]


class Annotation(Struct):
    """What a check run says of one line."""

    path: str
    start_line: int
    message: str | None = None


class _Error(Struct):
    message: str
    type: str = ""


class Answer(Struct):
    """GraphQL's envelope."""

    data: dict[str, Any] | None = None
    errors: list[_Error] = []


class _Edit(Struct, rename="camel"):
    edited_at: datetime | None
    editor: Account | None


class _Edits(Struct):
    nodes: list[_Edit]


class Edited(_Edit, rename="camel"):
    """An issue's last edit, and its earlier ones."""

    user_content_edits: _Edits | None


class _Opener(Struct, rename="camel"):
    full_database_id: str | None


class _Openers(Struct):
    nodes: list[_Opener]


class _Thread(Struct, rename="camel"):
    is_resolved: bool
    comments: _Openers


class _PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class _Threads(Struct, rename="camel"):
    page_info: _PageInfo
    nodes: list[_Thread]


class Reviewed(Struct, rename="camel"):
    """One page of a pull request's threads."""

    review_threads: _Threads


class Checked(Struct, rename="camel"):
    """A commit, with the combined state of its statuses and check runs."""

    status_check_rollup: dict[str, str] | None = None


class Owned(Struct):
    """A repository, with its owner's present name."""

    owner: Account
