"""The limits that keep agents from looping, or from taking the whole server."""

from vyre_kernel.contract import limits

JOBS_AT_ONCE = 4  # Each provider holds 130 to 500 MB.
QUEUED = 10_000  # Jobs that wait for their turn, for each person.
HAND_OFFS = 5  # By agents, for a task and those that it came from.
DEPTH = 3  # Levels of sub-tasks.
SUB_TASKS = 50  # Under one task, at all levels.
RETURNS = 3  # How often a checking agent or a merge sends a task back, before a person looks.
COMMENTS = 1000
DATA_BYTES = 200_000
CLONES_STAY = 24 * limits.HOUR  # After a task's end, so that each turn's changes can be looked at.
CLOSING = 2 * limits.MINUTE  # For a job to say its last words once it has given up its task.
