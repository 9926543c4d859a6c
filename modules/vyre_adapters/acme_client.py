"""Gets a certificate by ACME (RFC 8555), with the HTTP-01 challenge.

The `acme` library blocks, so it runs in threads. Its requests come back to the event loop, where
each takes a permit and goes through the one HTTP client.
"""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import Any

from acme import challenges, client, crypto_util, errors, messages
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from josepy import jwa, jwk
from josepy.errors import Error as JoseError
from requests import Response

from vyre_adapters.certificates import Account, Drawer
from vyre_adapters.http import REPLY_SECONDS, HttpClient, Login
from vyre_kernel.contract import Permit, Upstream, host_of

_SECONDS = 90  # For the authority to check the challenge, and again to issue.


def _new_key() -> bytes:
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


class _Network(client.ClientNetwork):
    def __init__(self, key: jwk.JWK, send: Callable[..., Response]) -> None:
        super().__init__(key, alg=jwa.ES256)
        self._send = send

    def _send_request(self, method: str, url: str, *args: Any, **kwargs: Any) -> Response:
        return self._send(method, url, kwargs.get("headers", {}), kwargs.get("data"))


class Authority:
    def __init__(
        self,
        directory: str,
        ca: str | None,
        drawer: Drawer,
        http: HttpClient,
        permit: Callable[[], Awaitable[Permit]],
    ) -> None:
        self._directory, self._login, self._drawer = directory, Login(authority=ca), drawer
        self._http, self._permit, self._loop = http, permit, asyncio.get_running_loop()

    async def certify(self, name: str, proofs: dict[str, str]) -> None:
        """Puts a new key and certificate in the drawer. Port 80 must answer from `proofs`."""
        try:
            acme, key = await asyncio.to_thread(self._sign_in), _new_key()
            order = await asyncio.to_thread(acme.new_order, crypto_util.make_csr(key, [name]))
            for authorization in order.authorizations:
                if authorization.body.status != messages.STATUS_VALID:
                    await self._prove(acme, name, authorization, proofs)
            deadline = datetime.now() + timedelta(seconds=_SECONDS)  # noqa: DTZ005
            order = await asyncio.to_thread(acme.finalize_order, order, deadline)
        except (TimeoutError, errors.TimeoutError):
            raise Upstream(f"The authority did not finish within {_SECONDS} seconds.") from None
        except errors.IssuanceError as fault:
            raise Upstream(f"The authority refused: {_words(fault.error)}") from None
        except messages.Error as fault:
            raise Upstream(f"The authority refused: {_words(fault)}") from None
        except (errors.Error, JoseError, ValueError, KeyError):
            raise Upstream(f"{self._directory} does not answer as an ACME directory.") from None
        chain = order.fullchain_pem.encode()
        await asyncio.to_thread(self._drawer.keep_certificate, name, key, chain)

    def _sign_in(self) -> client.ClientV2:
        if not (pem := self._drawer.read("account.key")):
            self._drawer.write("account.key", pem := _new_key())
        network = _Network(jwk.JWKEC.load(pem), self._request)
        directory = client.ClientV2.get_directory(self._directory, network)
        acme = client.ClientV2(directory, network)
        try:
            wanted = messages.NewRegistration.from_data(terms_of_service_agreed=True)
            url = acme.new_account(wanted).uri
        except errors.ConflictError as known:
            url = known.location
            network.account = messages.RegistrationResource(uri=url, body=messages.Registration())
        issuers = getattr(directory, "meta", None) and directory.meta.caa_identities
        self._drawer.keep_account(Account(url, issuers[0] if issuers else host_of(self._directory)))
        return acme

    async def _prove(
        self,
        acme: client.ClientV2,
        name: str,
        authorization: messages.AuthorizationResource,
        proofs: dict[str, str],
    ) -> None:
        offered = authorization.body.challenges
        challenge = next((c for c in offered if isinstance(c.chall, challenges.HTTP01)), None)
        if challenge is None:
            raise Upstream("The authority offers no HTTP-01 challenge. Choose another.")
        token, pause = challenge.chall.encode("token"), 0.1
        response, proofs[token] = challenge.chall.response_and_validation(acme.net.key)
        try:
            await asyncio.to_thread(acme.answer_challenge, challenge, response)
            async with asyncio.timeout(_SECONDS):
                while authorization.body.status == messages.STATUS_PENDING:
                    await asyncio.sleep(pause := min(pause * 2, 5))
                    authorization, _ = await asyncio.to_thread(acme.poll, authorization)
        finally:
            del proofs[token]
        if authorization.body.status != messages.STATUS_VALID:
            why = " ".join(_words(c.error) for c in authorization.body.challenges if c.error)
            raise Upstream(
                f"The authority could not confirm {name}. Check that its DNS record leads to the"
                f" relay or to this server, and that port 80 is open there. It said: {why}"
            )

    def _request(
        self, method: str, url: str, headers: dict[str, str], body: str | None
    ) -> Response:
        """Called in a thread."""
        sending = self._send(method, url, headers, body.encode() if body else None)
        return asyncio.run_coroutine_threadsafe(sending, self._loop).result()

    async def _send(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None
    ) -> Response:
        if not url.startswith("https://"):
            raise Upstream("The authority names an address without HTTPS.")
        async with self._http.stream(
            await self._permit(),
            method,
            url,
            headers=headers,
            body=body,
            login=self._login,
            seconds=REPLY_SECONDS,
        ) as reply:
            response = Response()
            response.status_code, response.url, response.encoding = reply.status, url, "utf-8"
            response._content = await reply.read()
        for name, value in reply.headers:  # `Link` comes more than once.
            earlier = response.headers.get(name)
            response.headers[name] = f"{earlier}, {value}" if earlier else value
        return response


def _words(problem: messages.Error) -> str:
    return f"{problem.detail or problem.title or ''}"[:400] + f" ({problem.code})"
