import socket
import threading
from contextlib import suppress

import pytest

from tests.harness.daemon import eventually
from tests.harness.smtp import MailServer
from tests.harness.team import invite

QUESTION = """From: =?utf-8?q?B=C3=BCro=2C_Client?= <client@example.com>\r
To: office@example.com, Partner <partner@example.com>\r
Subject: =?iso-8859-1?q?Gr=FC=DFe?= (order {5})\r
Message-ID: <second@example.com>\r
References: <first@example.com>\r
Content-Type: multipart/mixed; boundary=b\r
\r
--b\r
Content-Type: text/html; charset=iso-8859-1\r
Content-Transfer-Encoding: quoted-printable\r
\r
<style>p {}</style><p>Wo ist die R=FCckzahlung?</p>\r
--b\r
Content-Disposition: attachment; filename=a.bin\r
Content-Transfer-Encoding: base64\r
\r
AAEC\r
--b--\r
"""


def plain(subject):
    return f"From: client@example.com\r\nSubject: {subject}\r\n\r\nHello\r\n"


def connect(person, smtp, name, imap, **more):
    settings = smtp.settings(name) | {"imap": imap, **more}
    person.do("connections.add", **settings, secrets={"mail": smtp.password})


@pytest.fixture(scope="module")
def smtp(founder, imap_server):
    with MailServer() as server:
        connect(founder, server, "work", imap_server.settings())
        imap_server.deliver(QUESTION)
        yield server


def test_an_agent_finds_reads_and_answers_in_the_thread(founder, smtp):
    agent = founder.add_agent()
    (found,) = agent.call("work.search", subject="Grüße")["messages"]
    mail = agent.call("work.read", id=found["id"])
    assert (mail["text"], mail["subject"]) == ("Wo ist die Rückzahlung?", "Grüße (order {5})")
    assert mail["reply_all_cc"] == ["Partner <partner@example.com>"]
    assert founder.post("work.attachment", {"id": found["id"], "index": 0}).content == b"\0\1\2"
    assert agent.call("work.search", unread=True)["messages"] == [found]

    founder.approve(
        agent.ask("gate.request", via="work", text="Heute.", reason="", **mail["reply"])
    )

    sent = smtp.deliveries[-1].message
    assert (sent["Subject"], sent["In-Reply-To"]) == (
        "Re: Grüße (order {5})",
        "<second@example.com>",
    )
    assert sent["References"].split() == ["<first@example.com>", "<second@example.com>"]
    assert sent["To"].addresses[0].display_name == "Büro, Client"


def test_search_words_stay_words(founder, smtp):
    counts = {"{5}": 1, "(order": 1, "(order {5})": 1, '" OR ALL "': 0, "*": 0, "\\": 0}
    assert {w: len(founder.call("work.search", subject=w)["messages"]) for w in counts} == counts
    assert founder.call("work.search", before="2000-01-01")["messages"] == []
    assert founder.error("work.search", folder="None")["message"].startswith("folder:")
    assert founder.error("work.read", id="1-1")["message"].startswith("id:")


def test_pages_hold_every_mail_once(founder, smtp, imap_server):
    imap_server.deliver(*map(plain, range(7)), folder="Many")
    subjects, cursor = [], None
    while True:
        page = founder.call("work.search", folder="Many", limit=3, cursor=cursor)
        subjects += [mail["subject"] for mail in page["messages"]]
        if not (cursor := page["cursor"]):
            break
    assert subjects == list("6543210")


def test_malformed_mail_is_read_and_a_secret_in_it_is_scrubbed(founder, smtp, imap_server):
    head = b'From: <<@"\r\nSubject: Gr\xc3\xbc\xc3\x9fe\r\n'
    head += b"Content-Type: text/plain; charset=none\r\n\r\n"
    imap_server.deliver(head + smtp.password.encode(), folder="Odd")
    (found,) = founder.call("work.search", folder="Odd")["messages"]
    mail = founder.call("work.read", folder="Odd", id=found["id"])
    assert (mail["subject"], mail["text"], mail["reply"]["to"]) == ("Grüße", "{{vault:mail}}", [])


@pytest.mark.parametrize("charset", ["utf-7", "unicode_escape", "punycode", "undefined"])
def test_a_mail_in_an_odd_character_set_hides_no_other(founder, smtp, imap_server, charset):
    half = r"+2AA-\ud800"  # Half of a character, in the first two.
    head = f"Subject: =?{charset}?q?{half}?=\r\nContent-Type: text/plain; charset={charset}\r\n"
    imap_server.deliver(plain("Earlier"), f"{head}\r\n{half} Hello", folder=charset)
    odd, earlier = founder.call("work.search", folder=charset)["messages"]
    assert earlier["subject"] == "Earlier"
    assert founder.call("work.read", folder=charset, id=odd["id"])["text"].strip().endswith("Hello")


def test_a_draft_lands_in_the_marked_folder_and_is_not_sent(founder, smtp, imap_server):
    before = len(smtp.deliveries)
    saved = founder.call("work.draft", bcc=["b@example.com"], text="Später", in_reply_to="<a@b>")
    assert {"name": saved["folder"], "role": "drafts"} in founder.call("work.folders")["folders"]
    with imap_server.session() as client:
        client.select("Entw&APw-rfe")
        flags, raw = client.fetch("1", "(FLAGS BODY.PEEK[])")[1][0]
    assert b"\\Draft" in flags and b"Bcc: b@example.com" in raw and b"In-Reply-To: <a@b>" in raw
    assert len(smtp.deliveries) == before


@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_the_certificate_is_checked(founder, smtp, imap_server, name, security):
    connect(founder, smtp, name, imap_server.settings(security))
    assert founder.call("connections.test", name=name) == {"ok": True}
    connect(founder, smtp, name, imap_server.settings(security, ca=None))
    assert "certificate" in founder.error(f"{name}.folders")["message"]


def test_an_endless_reply_is_cut_off(founder, smtp, name):
    def flood():
        with suppress(OSError), listener.accept()[0] as peer:
            peer.sendall(b"* OK ready\r\n* 1 FETCH {9999999999}\r\n")
            while True:
                peer.sendall(bytes(65536))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=flood, daemon=True).start()
        place = {"host": "127.0.0.1", "port": listener.getsockname()[1], "security": "none"}
        connect(founder, smtp, name, place)
        assert "larger than the limit" in founder.error(f"{name}.folders")["message"]


def test_each_person_reads_their_own_inbox(founder, smtp, imap_server, name):
    settings = smtp.settings(name) | {"from": None, "username": None, "accounts": "personal"}
    founder.do("connections.add", **settings, imap=imap_server.settings())
    member, login = invite(founder), {"from": "member@example.com"}
    member.do("connections.link", name=name, secrets={"mail": "a-wrong-password"}, **login)
    assert "refused the user name" in member.error(f"{name}.search")["message"]
    member.do("connections.link", name=name, secrets={"mail": smtp.password}, **login)
    imap_server.deliver(plain("Mine"), user="member@example.com")
    assert [mail["subject"] for mail in member.call(f"{name}.search")["messages"]] == ["Mine"]
    assert "Link yours first" in founder.error(f"{name}.search")["message"]


def test_new_mail_is_logged_once_even_across_a_restart(daemon, owner, mail_server, imap_server):
    def arrived():
        return [event["data"]["subject"] for event in owner.events("mail.arrived")]

    def waits():
        tools = [event["data"]["tool"] for event in owner.events("call.allowed")]
        return tools.count("connections.await_mail")

    imap_server.deliver(plain("Old"), user="watched")
    connect(owner, mail_server, "work", imap_server.settings(watch=True), username="watched")
    eventually(lambda: waits() == 2)
    imap_server.deliver(plain("New"), user="watched")
    assert eventually(arrived) == ["New"]
    daemon.stop()
    imap_server.deliver(plain("Meanwhile"), user="watched")
    daemon.start()
    eventually(lambda: len(arrived()) > 1)
    assert arrived() == ["New", "Meanwhile"]


def test_a_personal_inbox_is_watched_for_its_person_alone(owner, mail_server, imap_server):
    def arrived(person):
        events = person.call("log.list", type="mail.arrived")["events"]
        return [event["data"]["subject"] for event in events]

    server = mail_server.settings("mine") | {"accounts": "personal", "imap": imap_server.settings()}
    owner.do("connections.add", **server | {"from": None, "username": None})
    member, other = invite(owner), invite(owner, name="Other")
    login = {"from": "me@example.com", "username": "watched", "watch": True}
    member.do("connections.link", name="mine", secrets={"mail": mail_server.password}, **login)
    # The first wait only notes where the inbox ends.
    waits = {"type": "call.allowed", "tool": "connections.await_mail"}
    eventually(lambda: len(member.call("log.list", **waits)["events"]) == 2)
    imap_server.deliver(plain("Mine"), user="watched")
    assert (eventually(lambda: arrived(member)), arrived(other)) == (["Mine"], [])
