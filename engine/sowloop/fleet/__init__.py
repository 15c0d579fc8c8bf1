"""Run work orders on other machines.

A job is one Temporal activity, a *lease*, which Temporal gives to a free worker, watches by its heartbeat, and gives to
another if that one falls silent. During a lease the worker calls the coordinator: to say who it is, to hand over each
step's result and get the next step, and before and after each call to a model.

`coordinator/` and `worker/` import nothing of each other. They share:

    messages   what goes through Temporal: small, signed, and no secret
    parcels    what goes through the store: all the rest, encrypted to its one reader
    requests   what a parcel says: a step to take, or what came of it
    mandate    a job, with the seals by which a worker believes it
    temporal   the connection and the two workflows
    roster     which workers are there
"""
