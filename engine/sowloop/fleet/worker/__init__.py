"""A machine with no checkout: it takes the steps of a job in its own sandbox, and signs what it saw."""
