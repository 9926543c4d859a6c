"""A search that passes over texts finds just what reading all of them would."""

import random
import unicodedata

import pytest

from tests.harness.daemon import eventually
from tests.harness.space import LocalSpace
from vyre_kernel.blobs import Blobs
from vyre_modules.files import searching, trigrams

PIECES = [
    "Ab",
    "ab",
    "c",
    "É",
    "e\u0301",
    "ß",
    "İ",
    "ΟΣ",
    "語",
    "😀",
    '"',
    "*",
    "-",
    "OR",
    " ",
    "\n",
]


@pytest.fixture
def owner(tmp_path):
    with LocalSpace(tmp_path / "home", "files", "vault") as space:
        yield space.set_up()
        assert space.complaints() == []


@pytest.fixture
def decrypted(monkeypatch):
    blobs, decrypt = [], Blobs._decrypt
    monkeypatch.setattr(Blobs, "_decrypt", lambda *given: blobs.append(1) or decrypt(*given))
    return blobs


def found(owner, query):
    page = owner.call("files.search", query=query)
    assert page["cursor"] is None
    return {file["name"] for file in page["files"]}


def settle(owner, decrypted, reading=0):
    """Waits until a search for a word that no file has decrypts only so many."""

    def passes_over():
        decrypted.clear()
        return not found(owner, "nowhere") and len(decrypted) == reading

    eventually(passes_over)


def folded(text):
    return unicodedata.normalize("NFC", text).lower()


def test_passing_over_texts_loses_no_match(owner, decrypted, monkeypatch):
    monkeypatch.setattr(searching, "_LISTED_AT_ONCE", 7)
    monkeypatch.setattr(trigrams, "_AT_ONCE", 100)
    chance = random.Random(9)
    texts = {f"note-{n}.txt": "".join(chance.choices(PIECES, k=n * 2)) for n in range(30)}
    for name, text in texts.items():
        owner.call("files.write", name=name, text=text)
    settle(owner, decrypted)
    for _ in range(120):
        name, text = chance.choice(list(texts.items()))
        start = chance.randint(0, len(text))
        query = text[start : start + chance.randint(1, 9)]
        query += chance.choice([" txt", f" {name}", " note-1", "c", " ab\0c"])
        wanted = {
            name
            for name, text in texts.items()
            if all(word in name or word in folded(text) for word in folded(query).split())
        }
        assert found(owner, query) == wanted, query


def test_a_search_follows_new_versions_and_erasures(owner, decrypted):
    for name in ("airship", "balloon"):
        owner.call("files.write", name=f"{name[0]}.txt", text=name)
    settle(owner, decrypted)
    owner.call("files.write", name="a.txt", text="zeppelin")
    assert (found(owner, "zeppelin"), found(owner, "airship")) == ({"a.txt"}, set())
    owner.call("files.revert", id="a.txt", version=1)
    assert (found(owner, "zeppelin"), found(owner, "airship")) == (set(), {"a.txt"})

    owner.do("files.erase", id=owner.call("files.remove", id="a.txt")["id"])
    settle(owner, decrypted, reading=1)  # Nothing is remembered,
    settle(owner, decrypted)  # until it is read again.
    assert (found(owner, "balloon"), found(owner, "airship")) == ({"b.txt"}, set())


def test_what_a_search_reads_tells_nothing_of_a_value_that_entered_the_vault_later(
    owner, decrypted
):
    owner.call("files.write", name="keys.txt", text="key = sk-0123456789abcdef")
    owner.call("files.write", name="other.txt", text="nothing of note")
    settle(owner, decrypted)
    owner.do("vault.put", name="token", value="sk-0123456789abcdef", hosts=["example.com"])
    assert found(owner, "vault:token") == {"keys.txt"}
    for guess in ("sk-012", "sk-999"):
        decrypted.clear()
        assert (found(owner, guess), len(decrypted)) == (set(), 1)


def test_texts_that_the_index_has_no_room_for_are_still_found(owner, decrypted, monkeypatch):
    monkeypatch.setattr(trigrams, "_MOST_BYTES", 0)
    owner.call("files.write", name="a.txt", text="airship")
    settle(owner, decrypted)
    owner.call("files.write", name="b.txt", text="balloon")
    for _ in range(3):
        settle(owner, decrypted, reading=1)
        assert found(owner, "balloon") == {"b.txt"}


def test_one_call_reads_only_so_many_files_and_its_cursor_goes_on(owner, monkeypatch):
    monkeypatch.setattr(searching, "SEARCHED_FILES", 2)
    for number in range(5):
        owner.call("files.write", name=f"{number}.txt", text="airship")
    pages, cursor = [], ""
    while cursor is not None:
        page = owner.call("files.search", query="airship", cursor=cursor)
        pages, cursor = [*pages, [file["name"] for file in page["files"]]], page["cursor"]
    assert [len(page) for page in pages] == [2, 2, 1]
    assert len({name for page in pages for name in page}) == 5
