"""The routes that modules declare, in front of the web app's pages."""

from functools import cache, lru_cache, partial

from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from vyre_door import registry
from vyre_door.door import Door
from vyre_kernel.errors import NotFound
from vyre_kernel.module import Module


def with_pages(door: Door) -> ASGIApp:
    space, pages = door.space, cache(lambda: registry.web_app_factory()(door))

    async def otherwise(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(("/v1/", "/.well-known/")):
            raise NotFound("no such route")
        await pages()({name: scope[name] for name in scope if name != "router"}, receive, send)

    @lru_cache(maxsize=1)  # Modules come and go while the daemon runs.
    def router(*modules: Module) -> Router:
        routes = [
            Route(
                route.path,
                partial(route.handler, space.gateways[module.name]),
                methods=route.methods,
                max_body_size=route.most_bytes,
            )
            for module in modules
            for route in module.routes
        ]
        return Router(routes, redirect_slashes=False, default=otherwise)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        await router(*space.modules.values())(scope, receive, send)

    return serve
