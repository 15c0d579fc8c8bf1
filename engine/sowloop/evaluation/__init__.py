"""Measure agents, and the loop itself, on controlled tasks in scratch repositories.

An evaluation goes through these modules in order: `suite` reads the tasks, `plan` lists the trials, `pool` runs each
`trial` and adds it to the `results`, and `report` sums them up. `history` draws a suite from git, and `corpus` replays
real patches in place of a suite.
"""
