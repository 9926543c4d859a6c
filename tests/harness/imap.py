"""A real IMAP server, Dovecot 2.3, on loopback and with no privileges."""

import grp
import imaplib
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import trustme

from tests.harness.daemon import eventually
from tests.harness.programs import program
from tests.harness.smtp import MailServer

CONFIGURATION = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
auth_failure_delay = 0
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
mail_location = maildir:{folder}/mail/%u
mail_fsync = never
mail_max_userip_connections = 50
passdb {{
  driver = passwd-file
  args = {folder}/passwords
}}
userdb {{
  driver = static
  args = home={folder}/mail/%u
}}
namespace inbox {{
  inbox = yes
  mailbox Entwürfe {{
    auto = create
    special_use = \\Drafts
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {starttls}
  }}
  inet_listener imaps {{
    port = {tls}
  }}
}}
"""


class ImapServer:
    """Every user has `MailServer.password`."""

    users = ("sender", "watched", "member@example.com")

    def __enter__(self):
        dovecot = program("dovecot")
        user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        self.folder, self.authority = Path(tempfile.mkdtemp(prefix="imap")), trustme.CA()
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            self.ports = {"starttls": a.getsockname()[1], "tls": b.getsockname()[1]}
        names = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name}
        configuration = self.folder / "dovecot.conf"
        configuration.write_text(CONFIGURATION.format(folder=self.folder, **names, **self.ports))
        certificate = self.authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        passwords = (f"{name}:{{PLAIN}}{MailServer.password}\n" for name in self.users)
        (self.folder / "passwords").write_text("".join(passwords))
        os.chown(self.folder, user.pw_uid, user.pw_gid)
        who = {"user": user.pw_uid, "group": user.pw_gid} if os.getuid() == 0 else {}
        self._process = subprocess.Popen([dovecot, "-F", "-c", configuration], **who)
        eventually(self._listens)
        return self

    def _listens(self):
        assert self._process.poll() is None, "dovecot did not start"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.ports["starttls"])):
            return True

    def __exit__(self, *error):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def settings(self, security="tls", **more):
        ca = self.authority.cert_pem.bytes().decode()
        place = {"host": "127.0.0.1", "port": self.ports[security]}
        return {**place, "security": security, "ca": ca, **more}

    @contextmanager
    def session(self, user="sender"):
        trust = ssl.create_default_context(cadata=self.settings()["ca"])
        with imaplib.IMAP4_SSL("127.0.0.1", self.ports["tls"], ssl_context=trust) as client:
            client.login(user, MailServer.password)
            yield client

    def deliver(self, *messages, user="sender", folder="INBOX"):
        with self.session(user) as client:
            client.create(folder)
            for message in messages:
                raw = message if isinstance(message, bytes) else message.encode()
                assert client.append(folder, None, None, raw)[0] == "OK"


@pytest.fixture(scope="module")
def imap_server():
    with ImapServer() as server:
        yield server
