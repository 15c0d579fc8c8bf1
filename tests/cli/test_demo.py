import pytest

from sowloop.demo import tour


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_the_demo_shows_each_verdict_and_leaves_a_sound_log(bare, monkeypatch, sandbox):
    if sandbox == "none":
        monkeypatch.setattr(tour, "_sandbox_fault", lambda: "bubblewrap is not installed")
    folder = bare.folder / "demo"
    said = bare.run("demo", folder).out
    orders = [record for record in bare.run("log", "--json", cwd=folder).json_lines if record["kind"] == "work_order"]
    assert {order["item"]: order["reason"] for order in orders} == {
        "honest": "contract_met",
        "boaster": "no_change",
        "bender": "tests_changed",
        "skipper": "goal_failed",
        "hasty": "disputed",
    }
    assert "test_an_even_count fails" in said
    assert all(order["sandbox"].startswith(sandbox) for order in orders)
    assert ("There is no sandbox here" in said) == (sandbox == "none")
    assert "a + b" in (folder / "src/calc.py").read_text()
    assert bare.run("audit", "--json", cwd=folder).json["ok"]


def test_the_demo_leaves_a_folder_that_is_in_use_alone(bare):
    assert "is in the way" in bare.run("demo", bare.root, code=2).err
