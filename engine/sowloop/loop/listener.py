"""What the loop says as it goes."""

from sowloop.model.entry import Entry


class Listener:
    """Hears nothing. Its methods may be called from several threads."""

    def recorded(self, entry: Entry) -> None:
        """The loop has appended a record."""

    def doing(self, item: str, activity: str) -> None:
        """A work order has moved on to something else."""

    def notice(self, message: str) -> None:
        """Something that an operator should know, and that no record says."""
