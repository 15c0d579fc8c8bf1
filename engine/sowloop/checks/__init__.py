"""Run a check on a tree, and read its report. Read `runner.py` first, and then `execution.py`.

What the results mean is decided elsewhere, by `core/rules/`.
"""
