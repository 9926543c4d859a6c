"""Every limit of the engine. `docs/engine.md` lists them."""

REQUESTS = 300  # In one turn, sub-agents included. A long refactoring takes about a hundred.
REPEATS = 5  # The same calls with the same results, in a row.
SUB_AGENTS = 12  # In one turn.
DEPTH = 2  # A sub-agent may have sub-agents, and those may not.

ATTEMPTS = 3  # At one request, with each model.
RETRY_SECONDS = 30  # A provider that asks for a longer wait is not tried again.
SILENCE_SECONDS = 600  # Models think for minutes, and a restarting daemon takes up to two.

WINDOW_TOKENS = 150_000  # More costs much, and helps little.
WINDOW_PERCENT = 60  # Of the model's context. The rest is for instructions, tools and the reply.
IMAGE_TOKENS = 1600
IMAGE_BYTES_PER_TOKEN = 128  # So that a window of images stays under a prompt's 32 MB.

OUTPUT_BYTES = 40_000  # Of one tool's result.
COMMAND_SECONDS = 120
LONGEST_COMMAND_SECONDS = 3600
FILE_BYTES = 20 << 20
IMAGE_BYTES = 3_750_000  # Anthropic's 5 MB, before base64.
INSTRUCTION_BYTES = 100_000
LINE_BYTES = 50 << 20  # Of the protocol: above the 24 MB of a message with its images.
