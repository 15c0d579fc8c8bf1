"""Decide what runs, and when. Read `loop` first.

Running the loop:   tick and daemon drive `loop`; control and pausing stop it
Choosing the work:  sources, submissions, scan, chains, status, ready_queue
Doing it:           pool, rechecks, maintenance
The team's forge:   sync
Telling people:     notify, report, inspection
"""
