"""All code that reaches outside the daemon: protocol clients, and programs in the sandbox.

Any module may import these. Each takes a permit from egress before it connects.
"""
