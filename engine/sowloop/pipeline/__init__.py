"""One work order, from its `started` record to its witness. Read `stages.py` first: it lists what happens, in order.

`order.py` drives the stages, and sees that a witness is written however they end. The stages do their work in
`independent_tests.py`, `producers.py` and `modes.py`, `judging.py` and `merging.py`, and `witness.py`.
`request.py` says what each agent is given, `carrying.py` moves earlier work onto today's base, `supplying.py` makes a
deliverable of a commit from outside, and `plans.py` makes items of an agent's suggestions.
"""
