"""The limits on projects and workspaces. `docs/projects.md` states them for users."""

from vyre_kernel.contract import limits

PROJECTS = 1000
WORKSPACES = 10_000  # For each person.
HOSTS = 100  # For each project.

FILE_BYTES = 100 * limits.MIB  # The largest file that the common git hosts accept.
TEXT_BYTES = limits.MIB  # Of a file that is shown or edited as text.
FOLDER_ENTRIES = 5000
SNAPSHOT_FILES = 200_000  # That change at once. Linux has 90,000 in all.
SNAPSHOT_BYTES = 2048 * limits.MIB
HISTORY_BYTES = 2048 * limits.MIB  # Of an upload, a fetch or a merge.
UNPACKED_BYTES = 16_384 * limits.MIB  # Of what is searched for secrets.

PUSH_BYTES = 100 * limits.MIB  # Packed. It is sent from memory.
PUSH_COMMITS = 5000

COMMAND_SECONDS = 1800
COMMANDS = 32  # That run at once.
