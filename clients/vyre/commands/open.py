from vyre.endpoints import Local, locate
from vyre.shell import calls, daemon, output


def main() -> None:
    """Open the app in a browser, or print its address."""
    endpoint = locate()
    if isinstance(endpoint, Local) and endpoint.home.is_device:
        lines = [page := endpoint.home.membership().url]
    elif isinstance(endpoint, Local):
        running = endpoint.home.require_running()
        page = endpoint.home.setup_url(running) or running.url
        lines = [running.url, *daemon.directions(endpoint.home, running)]
    else:
        page, lines = endpoint.url, [endpoint.url]
    output.answer({"url": page}, *lines)
    calls.open_page(page)
