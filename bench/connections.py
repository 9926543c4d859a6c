"""Importing files, and reading mail, on small and large inputs."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import yaml

from bench.kit import Row
from tests.harness.callers import Person
from tests.harness.daemon import Daemon
from tests.harness.imap import ImapServer
from tests.harness.smtp import MailServer


def milliseconds(work: Callable[[], object], times: int = 1) -> float:
    spans = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        spans.append(time.perf_counter() - start)
    return 1000 * min(spans)


def description(operations: int) -> dict[str, object]:
    def operation(number: int) -> dict[str, object]:
        fields = {f"f{n}": {"type": "string", "description": "Words. " * 20} for n in range(25)}
        body = {"content": {"application/json": {"schema": {"properties": fields}}}}
        return {"post": {"operationId": f"make{number}", "requestBody": body}}

    return {"openapi": "3.0.3", "paths": {f"/p{n}": operation(n) for n in range(operations)}}


def read_openapi(owner: Person, content: str) -> None:
    arguments = {"args": json.dumps({"name": "shop", "pick": ["make1"]})}
    reply = owner.http.post(
        "/v1/upload/connections.read_openapi", params=arguments, content=content
    )
    assert reply.status_code == 200, reply.text


def rows(folder: Path) -> Iterator[Row]:
    with Daemon(folder / "home").start() as daemon, ImapServer() as imap, MailServer() as smtp:
        owner = daemon.set_up()
        large = description(1500)
        files = {"JSON": json.dumps(large), "YAML": yaml.dump(large, Dumper=yaml.CSafeDumper)}
        for form, content in files.items():
            work = f"OpenAPI, 1,500 operations, {len(content) / 1e6:.0f} MB of {form}"
            yield Row(work, milliseconds(partial(read_openapi, owner, content)), "ms")

        settings = smtp.settings() | {"imap": imap.settings(), "secrets": {"mail": smtp.password}}
        owner.do("connections.add", **settings)
        for count in (20, 3000):
            imap.deliver(folder=f"f{count}")
            for number in range(count):
                file = imap.folder / f"mail/sender/.f{count}/cur/{number}.bench:2,"
                file.write_text(f"From: client@example.com\nSubject: {number}\n\nHello\n")
            search = partial(owner.call, "work.search", folder=f"f{count}")
            yield Row(f"A page of 20 mails, from {count:,}", milliseconds(search, 4), "ms")

        for count in (5, 500):
            text = "\n".join(f"S{count}_{n}_KEY={f'{n:03}{count:03}' * 7}" for n in range(count))
            store = partial(owner.do, "vault.import", text=text)
            yield Row(f"Importing {count} secrets from .env", milliseconds(store), "ms")
