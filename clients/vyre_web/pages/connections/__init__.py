"""Connections, and the cards of what goes out through them."""

from vyre_web.area import Area

area = Area(
    cards={"mail": "connections/mail_card.html", "request": "connections/request_card.html"},
)
