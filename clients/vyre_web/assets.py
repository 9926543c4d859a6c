"""Scripts, styles and images, served from memory under a path that changes when they do."""

from hashlib import sha256
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".png": "image/png",
}


class Assets:
    def __init__(self, *folders: Path) -> None:
        self._files = {
            file.relative_to(folder).as_posix(): file.read_bytes()
            for folder in folders
            for file in sorted(folder.rglob("*"))
            if file.suffix in _TYPES
        }
        # One sheet for all areas, because any area's card can appear on any page.
        sheets = [content for name, content in self._files.items() if name.endswith(".css")]
        self._files["all.css"] = b"\n".join(sheets)
        self._version = sha256(b"".join(self._files.values())).hexdigest()[:12]
        self.shared_scripts = [n for n in self._files if n.endswith(".js") and "/" not in n]

    def url(self, name: str) -> str:
        return f"/static/{self._version}/{name}"

    async def serve(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in self._files or request.path_params["version"] != self._version:
            raise HTTPException(404)
        forever = {"cache-control": "max-age=31536000, immutable"}
        return Response(self._files[name], media_type=_TYPES[Path(name).suffix], headers=forever)
