"""The caller check: which requests are served at all, and whose they are."""

import asyncio
import hmac

from starlette.requests import cookie_parser

from vyre_kernel import limits
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Limit, Unauthenticated, VyreError
from vyre_kernel.front import host_of
from vyre_kernel.space import Space

Headers = dict[bytes, bytes]


class Callers:
    """Those at one address. Only with the loopback `port` do they count as local."""

    def __init__(self, space: Space, url: str, port: int | None = None) -> None:
        self._space, self.url, self.host = space, url, host_of(url)
        self.secure = url.startswith("https:")
        # Cookies ignore ports, so two Spaces on one machine need different names.
        self.cookie = f"{'__Host-' if self.secure else ''}vyre-{space.about.space}"
        # Fixed lists. Comparing Origin with Host would pass under DNS rebinding.
        local = () if port is None else ("localhost", "127.0.0.1")
        self._hosts = {host.encode() for host in (self.host, *local)}
        origins = (url, *(f"http://{host}:{port}" for host in local))
        self._origins = {origin.encode() for origin in origins}
        self._failures = limits.RateLimit(limits.FAILED_SIGN_INS_PER_MINUTE, "failed sign-ins")
        self._refused = 0
        self._report: asyncio.TimerHandle | None = None

    def foreign_host(self, headers: Headers) -> str | None:
        """The request's host name, unless it is one of the app's."""
        name, _, port = headers.get(b"host", b"").partition(b":")
        if port and not port.isdigit():
            return ""
        return None if name.lower() in self._hosts else name.lower().decode("latin-1")

    def check_origin(self, headers: Headers) -> None:
        if (origin := headers.get(b"origin")) is not None and origin not in self._origins:
            raise self.refuse(f"This request comes from another site than {self.url}.")

    def check_outsider(self, headers: Headers) -> None:
        if self.foreign_host(headers) is not None:
            raise self.refuse(f"This connection is for {self.host}, and no other host name.")
        token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")[2].strip()
        if hmac.compare_digest(token.encode(), self._space.keyring.cli_token.encode()):
            raise self.refuse("The server's own key works only on the server. Use `vyre login`.")

    def chain(self, headers: Headers, method: str) -> Chain:
        if (authorization := headers.get(b"authorization")) is not None:
            scheme, _, token = authorization.decode("latin-1").partition(" ")
            space = self._space
            chain = space.identity.check(token.strip(), "bearer", space.clock())
            if chain is None or scheme.lower() != "bearer":
                raise self.refuse("This key is wrong or has been revoked.")
            return chain
        if (chain := self.signed_in(headers, method)) is None:
            raise self.refuse("Sign in, or send `Authorization: Bearer KEY`.")
        return chain

    def signed_in(self, headers: Headers, method: str) -> Chain | None:
        """Browsers leave out Origin only on a GET, and no GET changes anything."""
        if method not in ("GET", "HEAD") and b"origin" not in headers:
            return None
        token = cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(self.cookie, "")
        return self._space.identity.check(token, "cookie", self._space.clock())

    def set_cookie(self, token: str) -> tuple[bytes, bytes]:
        age = limits.SIGN_IN_LIFE // limits.SECOND if token else 0
        cookie = f"{self.cookie}={token}; Path=/; Max-Age={age}; HttpOnly; SameSite=Lax"
        return b"set-cookie", (cookie + ("; Secure" if self.secure else "")).encode()

    def refuse(self, message: str) -> Unauthenticated:
        """Counts a caller without a valid credential. The log gets the count, once a minute."""
        self._refused += 1
        if self._report is None:
            delay = limits.MINUTE / limits.SECOND
            self._report = asyncio.get_running_loop().call_later(delay, self.report_refusals)
        return Unauthenticated(message)

    def failed_sign_in(self, error: VyreError) -> VyreError:
        """Only failures are limited, so that a stranger's guesses lock nobody out."""
        self.refuse("")
        try:
            self._failures.take("", self._space.clock())
        except Limit as limit:
            return limit
        return error

    def report_refusals(self) -> None:
        if self._report:
            self._report.cancel()
            entry = self._space.work().entry("callers.refused", "door", {"count": self._refused})
            self._space.store.append([entry], [])
            self._refused, self._report = 0, None
