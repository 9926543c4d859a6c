"""The program that `press` runs in the sandbox. The daemon imports only `jobs`."""
