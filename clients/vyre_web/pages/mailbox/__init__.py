"""The built-in mailbox."""

from starlette.responses import Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(nav=[Nav("Mailbox", "/mailbox", Section.INBOX, 60, "mail", "mailbox.list")])


@area.page("/mailbox")
async def messages(visit: Visit) -> Response:
    page = await visit.call("mailbox.list", cursor=visit.query("cursor"))
    return await visit.page("mailbox/messages.html", **page)
