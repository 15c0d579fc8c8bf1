"""A stored project, unpacked."""

import tarfile
from pathlib import Path

from world import World

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"), key=lambda path: list(map(int, path.name.split(".")[:-2])))


class Opened(World):
    def __init__(self, archive, folder):
        self.folder, self.root, self.owner = folder, folder / "repo", folder / "owner"
        with tarfile.open(archive) as packed:
            packed.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
            packed.extractall(folder)
