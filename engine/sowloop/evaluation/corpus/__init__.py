"""Measure the loop on real issues, by replaying tests and patches that models once wrote for them.

`instances` reads a corpus and prepares its bases, `trial` takes one instance through the loop, and `report` compares
what the loop made of each patch with the patch's label.
"""
