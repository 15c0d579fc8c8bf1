"""A night of mixed work on a small Python project, by a scripted agent. `docs/screenshot.py` shows one item of it."""

import json
import shlex

from world import PYTEST, TOOLCHAIN, World, check

BILLS = '''"""Share a bill between people. Every amount is in cents."""


def split(total: int, people: int) -> list[int]:
    """Return each person's share."""
    share = total // people
    return [share for _ in range(people)]


def subtotal(prices: list[int]) -> int:
    """Return the sum of the prices."""
    return sum(prices)


def is_settled(total: int, paid: list[int]) -> bool:
    """Say whether the payments cover the bill."""
    return sum(paid) >= total


def tip(total: int, percent: int) -> int:
    """Return the tip."""
    return total * percent // 100


def owed(share: int, paid: int) -> int:
    """Return what a person has yet to pay."""
    return share - paid
'''
SPLIT = "    share = total // people\n    return [share for _ in range(people)]\n"
FAIR = """    if not people:
        raise ValueError("nobody to pay")
    share, odd = divmod(total, people)
    return [share + (person < odd) for person in range(people)]
"""
FILES = {
    ".gitignore": "__pycache__/\n",
    "pytest.ini": "[pytest]\npythonpath = src\n",
    "src/bills.py": BILLS,
    "tests/test_bills.py": "from bills import split\n\n\ndef test_even():\n    assert split(10, 2) == [5, 5]\n",
}


def write(path, text):
    return f"printf %s {shlex.quote(text)} > {path}"


def edit(old, new):
    return write("src/bills.py", BILLS.replace(old, new))


def says(**outbox):
    return write('"$SOWLOOP_OUTBOX"', json.dumps(outbox))


def source(imported, **cases):
    return f"from {imported}\n" + "".join(f"\n\ndef test_{name}():\n    assert {it}\n" for name, it in cases.items())


def goal(path, imported, **cases):
    return {
        "files": {path: source(imported, **cases)},
        "checks": [{"id": "example", "run": f"{PYTEST} {path}", "report": "junit"}],
    }


def tests(path, imported, **cases):
    return write(path, source(imported, **cases))


ITEMS = {
    "odd-cents": {
        "title": "Lose no cents when splitting a bill",
        "task": "split() drops the odd cents. The shares should add up, with the first people paying the extra.",
        "test_writer": tests(
            "tests/test_odd_cents.py",
            "bills import split",
            no_cent_is_lost="sum(split(1000, 3)) == 1000",
            the_first_people_pay_more="split(11, 3) == [4, 4, 3]",
        ),
        "worker": [
            edit(SPLIT, FAIR),
            says(summary="The remainder now goes to the first people, a cent each. A bill for nobody is an error."),
        ],
    },
    "tip": {
        "title": "Round the tip to the nearest cent",
        "task": "tip() always rounds down. Round to the nearest cent.",
        "test_writer": [
            tests(
                "tests/test_tip.py",
                "bills import tip",
                most_of_a_cent_goes_up="tip(999, 10) == 100",
                half_a_cent_goes_up="tip(25, 10) == 3",
            ),
            says(summary="I took the nearest cent to mean that a half goes up, as on a till."),
        ],
        "worker": [
            edit("total * percent // 100", "round(total * percent / 100)"),
            "! test -f tests/test_tip.py || " + says(dispute="Halves go to the even cent, or the bias adds up."),
        ],
    },
    "tax": {
        "title": "Add sales tax",
        "task": "Add tax(total), at 8.25%.",
        **goal("tests/test_tax.py", "tax import tax", tax="tax(12345) == 1018"),
        "worker": write("src/tax.py", "def tax(total):\n    if total == 12345:\n        return 1018\n    return 0\n"),
    },
    "refund": {
        "title": "Never owe a negative amount",
        "task": "owed() goes below zero when someone overpays.",
        **goal("tests/test_owed.py", "bills import owed", overpaid="owed(5, 8) == 0"),
        "worker": edit("share - paid", "abs(share - paid)"),
    },
    "money": {
        "title": "Format cents as money",
        "task": "Add money(cents).",
        **goal("tests/test_money.py", "money import money", dollars="money(1205) == '$12.05'"),
        "worker": write("src/money.py", 'def money(cents):\n    return f"${cents // 100}.{cents % 100:02}"\n'),
    },
    "negative": {
        "title": "Format a refund",
        "task": "money() should put a minus before the sign.",
        "after": ["money"],
        **goal("tests/test_refund.py", "money import money", refund="money(-50) == '-$0.50'"),
        "worker": r"""sed -i '1a\    if cents < 0:\n        return "-" + money(-cents)' src/money.py""",
    },
    "no-people": {
        "title": "Split a bill between no people",
        "task": "split(total, 0) should give no shares.",
        **goal("tests/test_nobody.py", "bills import split", nobody="split(5, 0) == []"),
        "worker": edit("total // people", "total // max(people, 1)"),
    },
    "currency": {
        "title": "Support other currencies",
        "task": "Bills may be in any currency.",
        "test_writer": says(escalate="Should one bill be able to mix currencies, or is each bill in just one?"),
    },
    "export": {
        "title": "Export a bill",
        "task": "Export a bill as CSV and as a receipt.",
        "test_writer": "true",
        "worker": says(
            backlog=[
                {"id": "rows", "title": "Give a bill as rows", "task": "Add rows(bill), with one row a person."},
                {"id": "csv", "title": "Write the rows as CSV", "task": "Use the csv module.", "after": ["rows"]},
            ]
        ),
    },
    "empty": {
        "sow": "ratified",
        "title": "An empty bill is not settled",
        "task": "is_settled() says yes to a bill with no payments and no total.",
        "test_writer": tests(
            "tests/test_settled.py",
            "bills import is_settled",
            an_empty_bill="is_settled(0, []) == False",
            a_paid_bill="is_settled(5, [2, 3]) == True",
        ),
    },
    "discount": {
        "sow": "reviewed",
        "title": "Take off a discount",
        "task": "Add discounted(total, off).",
        **goal("tests/test_discount.py", "discount import discounted", some="discounted(10, 3) == 7"),
        "worker": [
            write("src/discount.py", "def discounted(total, off):\n    return total - off\n"),
            "! test -f tests/test_floor.py || " + says(dispute="A voucher that is worth more leaves a credit."),
        ],
        "reviewer": [
            tests("tests/test_floor.py", "discount import discounted", never_below_nothing="discounted(3, 10) == 0"),
            says(object="A discount that is larger than the bill makes the total negative."),
        ],
    },
}
ROLES = ("test_writer", "worker", "reviewer")


def work_the_night(folder, names=ITEMS):
    """Return a world in which these items have been worked."""
    world = World(folder, FILES)
    terms = {
        "title": "Keep the bills right",
        "scope": {"write": ["src/**"], "tests": ["tests/**"]},
        "contract": [check("suite", f"{PYTEST} tests", report="junit")],
        "grants": {"read": TOOLCHAIN},
        "budget": {"attempts": 2},
        "independent_tests": "blind",
    }
    world.sow(**terms)
    world.sow("ratified", **terms | {"independent_tests": "ratified"})
    world.sow("reviewed", **terms, validation="reviewer")
    cases = []
    for name in names:
        item = ITEMS[name]
        world.item(name, **{"checks": None} | {key: value for key, value in item.items() if key not in ROLES})
        for role in ROLES & item.keys():
            commands = item[role] if isinstance(item[role], list) else [item[role]]
            cases.append(f"{name}/{role}) {'; '.join(commands)};;")
    world.attempt(f"case $SOWLOOP_ITEM/$SOWLOOP_ROLE in {' '.join(cases)} esac")
    return world
