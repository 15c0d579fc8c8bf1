"""The machine that has the repository: it hands out each step of a job, and trusts no reply unchecked."""
