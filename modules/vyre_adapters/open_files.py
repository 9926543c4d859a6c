"""Shares out the files that the daemon may have open, so that callers leave the store enough."""

import resource

_WANTED = 6144


def _granted() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    granted = _WANTED if hard == resource.RLIM_INFINITY else min(_WANTED, hard)
    if 0 <= soft < granted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (granted, hard))
    return granted


def outside_connections() -> int:
    return _granted() // 3


def local_connections() -> int:
    """Another third, as a download or an upload also has its file open."""
    return _granted() // 6
