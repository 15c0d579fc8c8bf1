"""Review in the browser: pages rendered on the server, for one person on this machine.

Read `app` first: it maps each address to a function.

Pages:     inbox, orders (with diffs and syntax), player, project, charts, diagrams
Deciding:  forms, decider
For all:   guard checks each request, page renders the answer, and context holds what the pages share
"""
