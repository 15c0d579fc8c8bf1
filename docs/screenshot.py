"""Write docs/review.png: the page of a proposal that a scripted agent has just made. Run by `make screenshot`."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from review.morning import work_the_night
from web.serving import browsing, served

with tempfile.TemporaryDirectory(prefix="sowloop-screenshot-") as folder:
    world = work_the_night(Path(folder), ["odd-cents"])
    world.root = world.root.rename(world.root.with_name("bills"))
    with (
        served(world, opened=False) as client,
        browsing(viewport={"width": 1200, "height": 920}, device_scale_factor=1.5) as page,
    ):
        page.goto(client.at("/orders/odd-cents"), wait_until="networkidle")
        page.screenshot(path=Path(__file__).with_name("review.png"))
