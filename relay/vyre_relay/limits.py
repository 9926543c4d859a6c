"""The limits of a relay, and of a server's own public ports. `docs/relay.md` states them."""

OPENING_SECONDS = 10  # To say whom a connection is for, and again for its server to pick it up.
HELLO_BYTES = 32 << 10  # A browser's, with post-quantum key shares, is about 2 KiB.
HELLO_RECORDS = 64
HEAD_BYTES = 4 << 10  # A request for a challenge, or a line of the relay's own protocol.
OPENINGS = 4096
OPENINGS_PER_ADDRESS = 256

SERVERS = 10_000
SERVERS_PER_ADDRESS = 64
LINKS_PER_SERVER = 8  # One for each of its names, and any whose end has not been noticed yet.
WAITING_PER_SERVER = 256
VISITORS_PER_SERVER = 2048
VISITORS_PER_ADDRESS = 512  # At one server. An office shares an address.

BUFFER_BYTES = 64 << 10  # For each direction. Beyond it, the sender is no longer read.
LINGER_SECONDS = 30  # For one end to take what the other left behind.

HEARTBEAT_SECONDS = 15  # Home routers forget a quiet connection after as little as a minute.
SILENCE_SECONDS = 45
