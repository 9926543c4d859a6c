"""The files of a mail that is asked for: given in the call, or copied from Files."""

import re
from base64 import b64decode
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from vyre_adapters.content import media_type as type_of
from vyre_kernel.contract import (
    Args,
    Call,
    Invalid,
    Line,
    Sha256,
    TooLarge,
    limits,
)
from vyre_modules.connections.message import (
    AttachedFile,
)

ATTACHMENT_BYTES = 18 * limits.MIB  # 25 MB once encoded, the most that common providers accept.


def _file_name(name: str) -> str:
    if re.search(r"[/\\]|=\?", name) or not name.strip(". "):
        raise ValueError("give a plain file name, with no folder")
    return name.strip()


_TOKEN = r"[A-Za-z0-9][A-Za-z0-9!#$&^_.+-]{0,126}"


class Attachment(Args):
    name: Annotated[Line, Field(max_length=200), AfterValidator(_file_name)]
    content: Annotated[str, PlainSerializer(lambda text: f"({len(text):,} characters of base64)")]
    """The file, in base64."""
    type: Annotated[str, Field(pattern=f"^{_TOKEN}/{_TOKEN}$")] | None = None
    """Its media type. By default it follows from the name."""


class StoredFile(Args):
    file: Annotated[str, Field(max_length=4096)]
    """Its id in Files."""
    sha256: Sha256
    """The hash of the version to send, as Files gives it."""


def _stored_or_given(attachment: object) -> Attachment | StoredFile:
    """Picks one model, so that an error names the field and not each side of a union."""
    is_stored = isinstance(attachment, dict) and "file" in attachment
    return (StoredFile if is_stored else Attachment).model_validate(attachment)


AnyAttachment = Annotated[Attachment | StoredFile, BeforeValidator(_stored_or_given)]


async def _attach_stored(call: Call, stored: StoredFile, room: int) -> AttachedFile:
    """The hold gets a copy, so nothing that becomes of the file changes what is sent."""
    file = await call.call("files.get", {"id": stored.file})
    version = next((one for one in file["versions"] if one["sha256"] == stored.sha256), None)
    if version is None:
        raise Invalid(f"attachments: no version of {file['name']} has this sha256")
    if version["size"] > room:
        raise _too_large()
    if "=?" in file["name"]:
        raise Invalid(f"attachments: rename {file['name']}, as mail programs misread =? in a name")
    pinned = {"id": file["id"], "sha256": stored.sha256, "even_sealed": True}
    taken = (await call.nest("files.take", pinned)).download
    assert taken
    blob = await call.attach(taken.chunks)
    return AttachedFile(
        name=taken.name,
        type=_sendable_type(taken.media_type),
        size=blob.size,
        sha256=blob.sha256,
        blob=blob.id,
        file=file["id"],
        sealed=version["sealed"],
    )


def _too_large() -> TooLarge:
    return TooLarge(f"attachments: at most {ATTACHMENT_BYTES // limits.MIB} MiB in all")


def _sendable_type(media_type: str) -> str:
    """Two families must not be base64-encoded, which is what keeps the bytes exact."""
    is_composite = media_type.lower().startswith(("multipart/", "message/"))
    return "application/octet-stream" if is_composite else media_type


async def _attach_given(call: Call, file: Attachment, place: str, room: int) -> AttachedFile:
    try:
        content = b64decode("".join(file.content.split()), validate=True)
    except ValueError:
        raise Invalid(f"{place}: not base64") from None
    if len(content) > room:
        raise _too_large()
    call.refuse_secrets(content, place)
    media_type = _sendable_type(file.type or type_of(file.name))
    blob = await call.attach(content)
    return AttachedFile(
        name=file.name, type=media_type, size=blob.size, sha256=blob.sha256, blob=blob.id
    )


async def attach_all(call: Call, attachments: list[AnyAttachment]) -> list[AttachedFile]:
    files, room = [], ATTACHMENT_BYTES
    for index, file in enumerate(attachments):
        if isinstance(file, StoredFile):
            files.append(await _attach_stored(call, file, room))
        else:
            files.append(await _attach_given(call, file, f"attachments[{index}].content", room))
        room -= files[-1].size
    return files
