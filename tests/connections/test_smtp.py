import base64

import pytest

from tests.harness.smtp import MailServer

MAIL = {"to": ["client@example.com"], "subject": "Invoice", "text": "Please pay.", "reason": "Due"}


def send(person, via, **mail):
    return person.approve(person.ask("gate.request", via=via, **MAIL | mail))


@pytest.fixture(scope="module")
def connected(founder):
    with MailServer() as server:
        server.connect(founder)
        yield server


@pytest.fixture
def server(connected):
    connected.deliveries.clear()
    connected.on_rcpt = connected.on_data = lambda what: None
    return connected


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_each_security_signs_in_and_delivers(founder, name, security):
    with MailServer(security) as server:
        server.connect(founder, name)
        assert founder.call("connections.test", name=name) == {"ok": True}
        assert server.deliveries == []
        assert send(founder, name)["state"] == "done"
        assert [(d.sender, d.text) for d in server.deliveries] == [
            ("office@example.com", "Please pay.\n")
        ]


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_an_untrusted_certificate_gets_nothing(founder, name, security):
    with MailServer(security) as server:
        settings = server.settings(name) | {"ca": None}
        founder.do("connections.add", **settings, secrets={"mail": server.password})
        hold = send(founder, name)
        assert (hold["state"], server.deliveries) == ("held", [])
        assert "certificate" in hold["error"]["message"]


def test_a_server_without_starttls_gets_nothing(founder, name):
    with MailServer("none") as server:
        settings = server.settings(name) | {"security": "starttls"}
        founder.do("connections.add", **settings, secrets={"mail": server.password})
        assert (send(founder, name)["state"], server.deliveries) == ("held", [])


def test_a_wrong_password_and_a_dead_server_are_named(founder, name):
    with MailServer() as server:
        settings = server.settings(name) | {"password": "{{vault:wrong}}"}
        founder.do("connections.add", **settings, secrets={"wrong": "not-the-password"})
        assert "refused the user name or password" in send(founder, name)["error"]["message"]
    hold = send(founder, name, text="Again")
    assert hold["state"] == "held" and "cannot be reached" in hold["error"]["message"]


def test_bcc_gets_the_mail_and_is_named_in_no_header(founder, server):
    send(
        founder,
        "work",
        cc=["Doe, Client <cc@example.com>"],
        bcc=["hidden@example.com", "cc@example.com"],
    )
    (delivery,) = server.deliveries
    assert delivery.recipients == ["client@example.com", "cc@example.com", "hidden@example.com"]
    assert [a.display_name for a in delivery.message["Cc"].addresses] == ["Doe, Client"]
    assert b"hidden" not in delivery.raw


@pytest.mark.parametrize(
    "text",
    [
        ".\n..\n.hidden\n.\nQUIT\n",
        "Grüße 日本語 🎉\n.\nFrom here \n",
        "x" * 5000 + "\n",
        "a\x0cb\x1c\u2028c=20\t\n",
        "\n\nBcc: other@example.com\n\n",
    ],
    ids=["dots", "non-ascii", "long", "controls", "header-like"],
)
def test_the_text_arrives_exactly(founder, server, text):
    assert send(founder, "work", text=text)["state"] == "done"
    assert [delivery.text for delivery in server.deliveries] == [text]
    assert server.deliveries[0].raw.isascii()


def test_a_text_in_parts_is_no_longer_than_one_in_one_piece(founder, server):
    founder.ask("gate.request", via="work", **MAIL | {"text": ["x" * 100_000] * 2})
    error = founder.error("gate.request", via="work", **MAIL | {"text": ["x" * 100_001] * 2})
    assert error["message"].startswith("text:") and "200,000" in error["message"]


@pytest.mark.parametrize(
    "subject",
    ["Grüße 🎉 " * 40 + "!", "=?utf-8?q?a=0D=0ABcc:_x@example.com?=", "x" * 1000, "a  b"],
    ids=["non-ascii", "encoded-word", "long", "spaces"],
)
def test_the_subject_arrives_exactly(founder, server, subject):
    send(founder, "work", subject=subject, to=["Büro <client@bücher.example>"])
    message = server.deliveries[0].message
    assert (message["Subject"], message["Bcc"]) == (subject, None)
    assert message["To"] == "Büro <client@xn--bcher-kva.example>"


@pytest.mark.parametrize(
    "name", ["a.pdf", 'Rechnung "März"; ' + "ü" * 150 + ".txt", "a.eml"], ids=len
)
def test_an_attachment_arrives_byte_for_byte(founder, server, name):
    content = bytes(range(256)) + b"\r\n.\r\n\n"
    send(
        founder, "work", attachments=[{"name": name, "content": base64.b64encode(content).decode()}]
    )
    (file,) = server.deliveries[0].message.iter_attachments()
    assert (file.get_filename(), file.get_payload(decode=True)) == (name, content)


@pytest.mark.parametrize("breaker", ["\r\n", "\n", "\r", "\u2028", "\x85"], ids=ascii)
def test_a_line_break_never_becomes_a_header(founder, server, breaker):
    extra = f"{breaker}Bcc: other@example.com"
    for field, value in {
        "subject": f"Hello{extra}",
        "to": [f"a@example.com{extra}"],
        "cc": [f"Name{extra} <a@example.com>"],
        "in_reply_to": f"<a@example.com>{breaker}",
        "attachments": [{"name": f"a{extra}", "content": ""}],
    }.items():
        error = founder.error("gate.request", via="work", **MAIL | {field: value})
        assert error["code"] == "invalid" and error["message"].startswith(field)


@pytest.mark.parametrize("reply", ["550 No such user", "451 Try later"])
def test_one_refused_recipient_stops_the_mail_for_all(founder, server, reply):
    server.on_rcpt = lambda address: reply if address.startswith("gone") else None
    hold = send(founder, "work", cc=["gone@example.com"], text=reply)
    assert (hold["state"], server.deliveries) == ("held", [])
    assert f"refused gone@example.com: {reply}" in hold["error"]["message"]


@pytest.mark.parametrize(
    ("reply", "state"), [("452 Full", "held"), ("554 Spam", "held"), ("hang up", "unknown")]
)
def test_what_follows_the_data_decides_and_nothing_is_sent_again(founder, server, reply, state):
    tries = []
    server.on_data = lambda delivery: tries.append(delivery) or reply
    assert (send(founder, "work", text=reply)["state"], len(tries)) == (state, 1)


def test_a_password_that_the_server_echoes_is_scrubbed(founder, server):
    server.on_data = lambda delivery: f"554 You said {server.password}"
    assert send(founder, "work", text="Echo")["error"]["message"].endswith("said {{vault:mail}}")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"security": "none", "host": "mail.example.com"}, "only for a server on this machine"),
        ({"password": "in the clear"}, "vyre vault put"),
        ({"from": None}, "from: required"),
        ({"host": "other.example.com"}, "not to other.example.com"),
    ],
)
def test_unsafe_settings_are_refused(founder, server, name, change, words):
    assert words in founder.error("connections.add", **server.settings(name) | change)["message"]
