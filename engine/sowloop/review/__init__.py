"""Show proposals to an owner, take the decisions, and land what is approved. Read `applying` first.

Showing:   queue, detail, summary, assessment, risk, disputes, examples, history, markdown, worktree
Diffs:     diff, sources, words, annotations
Wording:   wording, deltas, effort, runs, signers
Deciding:  decide, comments, staleness
Stacks:    stack, relations, pending_base, plans
Landing:   applying, batch, combination, recheck, closed, edits, commit, checkout, landing
After it:  reconcile, landed
"""
