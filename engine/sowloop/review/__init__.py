"""Show proposals to an owner, take the decisions, and land what is approved. Read `applying` first.

Showing:   queue, summary, diff, risk, markdown, worktree
Deciding:  decide, staleness
Stacks:    stack, relations, pending_base, plans
Landing:   applying, batch, combination, recheck, closed, edits, commit, checkout, landing
After it:  reconcile, landed
"""
