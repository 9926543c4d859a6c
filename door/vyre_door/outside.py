"""Marks a connection that came through a relay or a public port."""

from typing import NamedTuple


class Outside(NamedTuple):
    """In a request's `state`, where no header can put it or take it away."""

    url: str
    site: bool
