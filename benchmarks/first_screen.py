"""The time to the first screen of a proposal's page, for a change of 5,000 lines against one of 50.

Each change edits that many lines of a Python file. The time is Chromium's, from the start of the navigation until
the page, with its first lines of diff, has been parsed, its scripts have run, and it has been painted.
"""

import statistics

from common import report, scratch_world
from web.serving import browsing, served

SIZES, TIMES = (50, 5_000), 9
SHOWN = """async () => {
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return document.querySelector(".line.add") && performance.now() / 1000;
}"""


def source(lines):
    """Half of a change's lines are those that it removes."""
    return "".join(
        f'def step_{number}(value):\n    return scale(value, {number}, "old")\n' for number in range(lines // 2)
    )


def main():
    with scratch_world() as world:
        world.commit({f"src/lines-{size}.py": source(size) for size in SIZES})
        world.sow()
        for size in SIZES:
            world.task(f"lines-{size}")
        world.attempt('sed -i s/old/new/ "src/$SOWLOOP_ITEM.py"; touch "src/$SOWLOOP_ITEM.txt"')
        taken = {size: [] for size in SIZES}
        with served(world, opened=False) as client, browsing() as page:
            page.goto(client.link)
            for size in SIZES * TIMES:
                page.goto("about:blank")
                page.wait_for_timeout(1000)  # for the server to end what the last page was fetching ahead
                page.goto(f"{client.root}/orders/lines-{size}", wait_until="domcontentloaded")
                taken[size].append(page.evaluate(SHOWN))
                assert f"+{size // 2:,} -{size // 2:,}" in page.inner_text("#decision")
    short, long = (statistics.median(taken[size]) for size in SIZES)
    note = f"{long:.2f} s against {short:.2f} s"
    report(f"The first screen of a change of {SIZES[1]:,} lines / of {SIZES[0]}", long / short, 3, note=note)


if __name__ == "__main__":
    main()
