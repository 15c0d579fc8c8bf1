"""Keep the loop in step with the team: with a forge, and with owners who decide elsewhere. Read `poll` first.

Beside the loop:   background
One poll:          poll, context, cache
In:                issues, feedback, decisions
Out:               offers, pulls, branches, notices

The log holds all that must not be lost or done twice. Each step reads the forge before it writes there, and logs what
it did afterwards, so a crash between any two calls leaves something that the next poll finds and adopts.
"""
