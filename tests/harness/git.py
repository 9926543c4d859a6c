"""Git on the test's side: a real server on loopback, and repositories to fill it from."""

import base64
import subprocess

import pytest

from tests.harness.programs import program
from tests.harness.service import Service

TOKEN = "git-token-4f9c1d7e"
_ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Author" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "author@example.com" for role in ("AUTHOR", "COMMITTER")},
}


def git(folder, *words):
    command = [program("git"), "-C", folder, "-c", "init.defaultBranch=trunk", *words]
    done = subprocess.run(command, env=_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, files, message="Change"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


class GitServer:
    """`git http-backend` behind a token. It has one repository, whose branch is `trunk`."""

    def __init__(self, service, folder):
        self.service, self._root = service, folder
        self.bare, self.clone = folder / "site.git", folder / "clone"
        self.url = f"{service.url}/site.git"
        service.answer = self.answer
        git(folder, "init", "-q", "--bare", self.bare)
        git(folder, "clone", "-q", self.bare, self.clone)
        self.add({"README.md": "# Site\n", "src/app.py": "print('hello')\n"}, "Start the site")

    def add(self, files, message="Change"):
        """Somebody else commits and pushes."""
        made = commit(self.clone, files, message)
        git(self.clone, "push", "-q", "origin", "HEAD")
        return made

    def tip(self, branch="trunk"):
        return git(self.bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    @property
    def pushes(self):
        return [r for r in self.service.requests if r.target.endswith("git-receive-pack")]

    def answer(self, request):
        login = request.headers.get("Authorization", "").removeprefix("Basic ")
        if not base64.b64decode(login).endswith(b":" + TOKEN.encode()):
            return 401, b""
        path, _, query = request.target.partition("?")
        cgi = {
            "GIT_PROJECT_ROOT": str(self._root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "vyre",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        backend = [program("git"), "http-backend"]
        done = subprocess.run(
            backend, env=_ENVIRONMENT | cgi, input=request.body, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), body, headers

    def store_token(self, person):
        if not any(secret["name"] == "git" for secret in person.call("vault.list")["secrets"]):
            person.do("vault.put", name="git", value=TOKEN, hosts=["127.0.0.1"])
        return "{{vault:git}}"

    def project(self, person, name):
        """The id of a new project, once it is cloned."""
        token = self.store_token(person)
        project = person.do("projects.clone", name=name, url=self.url, token=token)["id"]
        person.call("projects.fetch", project=project)
        return project


@pytest.fixture
def git_server(tmp_path):
    (tmp_path / "git").mkdir()
    with Service() as service:
        yield GitServer(service, tmp_path / "git")
