"""People and git change the backlog while the loop reads it."""

from sowloop.store.project_files import on_disk, read_project_files


def test_an_item_that_is_deleted_while_the_backlog_is_read_is_gone_and_not_invalid(world):
    def listed_and_then_deleted(path):
        folder = on_disk(world.root / path)
        if path == "backlog":
            (world.root / "backlog/spell.yaml").unlink()
        return folder

    assert read_project_files(world.root, listed_and_then_deleted).items == {}
