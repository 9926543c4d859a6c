from typing import Annotated

import typer

from vyre.shell import output, relays


def main(
    names: relays.NamesFile = None,
    domain: relays.Domain = None,
    address: Annotated[str, typer.Option(help="Listen on this address alone.")] = "",
    port: Annotated[int, typer.Option(min=0, max=65535, help="For TLS, and for servers.")] = 443,
    http_port: Annotated[int, typer.Option(min=0, max=65535, help="For ACME challenges.")] = 80,
) -> None:
    """Relay TLS to servers that have no open port. Run it on a public host."""
    import uvloop

    from vyre_relay.process import CannotRelay, Options, serve

    def ready(secure: int, plain: int) -> None:
        ports = {"port": secure, "http_port": plain}
        output.answer(ports, f"Relaying on ports {secure} and {plain}.")

    try:
        uvloop.run(serve(Options(names, domain, address, port, http_port), ready, output.note))
    except CannotRelay as error:
        output.fail(str(error))
