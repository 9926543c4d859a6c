"""A verifier written from `spec/formats.md`. It imports nothing of Vyre's."""

import json
import re
from base64 import b64decode, urlsafe_b64decode
from hashlib import sha256
from urllib.parse import urlsplit

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from fido2 import cbor
from fido2.cose import CoseKey


def h(raw):
    return sha256(raw).digest()


def unpadded(text):
    return urlsafe_b64decode(text + "==")


def root(leaves):
    if len(leaves) < 2:
        return leaves[0] if leaves else h(b"")
    split = 1
    while split * 2 < len(leaves):
        split *= 2
    return h(b"\1" + root(leaves[:split]) + root(leaves[split:]))


def checkpoint(note, key):
    name, _, encoded = key.split("+", 2)
    public = b64decode(encoded)[1:]
    assert name == "vyre/" + h(public).hex()[:16]
    text, signatures = note.split("\n\n")
    signed = b64decode(re.search(f"^— {name} (.*)$", signatures, re.MULTILINE)[1])
    assert signed[:4] == h(name.encode() + b"\n\1" + public)[:4]
    Ed25519PublicKey.from_public_bytes(public).verify(signed[4:], text.encode() + b"\n")
    origin, size, top = text.split("\n")
    return origin.split("/")[1], int(size), b64decode(top)


def verify(export, key):
    """Gives the number of acts that started, each of which was signed."""
    *lines, last = export.strip().split(b"\n")
    leaves, events, blank = [], [], set()
    for seq, line in enumerate(lines, 1):
        parts = re.fullmatch(rb'\{"hash":"(\w{64})","event":(\{.*?\}),"data":(.*)\}', line)
        event = json.loads(parts[2])
        assert (event["seq"], event["prev"]) == (seq, leaves[-1].hex() if leaves else "0" * 64)
        leaves.append(h(b"\0" + parts[2]))
        assert leaves[-1].hex() == parts[1].decode()
        if parts[3] == b"null":
            blank.add(seq)
        else:
            assert h(parts[3]).hex() == event["commit"]
            events.append((event, json.loads(parts[3])))
        if event["type"] == "log.erased":
            first, final = map(int, event["resource"].removeprefix("log/").split("-"))
            blank -= set(range(first, final + 1))
    space, *covered = checkpoint(json.loads(last)["checkpoint"], key)
    assert covered == [len(leaves), root(leaves)]
    assert not blank
    return signed_acts(events, space)


def signed_acts(events, space):
    keys, nonces, signed, started = set(), set(), set(), 0
    for event, data in events:
        if event["type"] == "passkey.added":
            keys.add((event["resource"], data["key"]))
        elif event["type"] == "hold.prepared":
            assert h(rfc8785.dumps(data["content"])).hex() == data["digest"]
        elif event["type"] == "proof.accepted":
            said = data["statement"]
            assertion(data)
            assert (f"principals/{said['person']}", data["passkey"]["key"]) in keys
            assert (said["purpose"], said["space"]) == ("vyre.approve.v1", space)
            assert event["time"] < said["expires"] and said["nonce"] not in nonces
            nonces.add(said["nonce"])
            signed |= {(f"holds/{hold['id']}", hold["digest"]) for hold in said["holds"]}
        elif event["type"] == "hold.started":
            signed.remove((event["resource"], data["digest"]))
            started += 1
    return started


def assertion(data):
    said, raw = data["statement"], unpadded(data["clientDataJSON"])
    client, authenticator = json.loads(raw), unpadded(data["authenticatorData"])
    challenge = bytes.fromhex(said["nonce"]) + said["expires"].to_bytes(8) + h(rfc8785.dumps(said))
    assert (client["type"], client["origin"]) == ("webauthn.get", data["origin"])
    assert unpadded(client["challenge"]) == challenge and not client.get("crossOrigin")
    assert authenticator[:32] == h(urlsplit(data["origin"]).hostname.encode())
    assert authenticator[32] & 5 == 5
    key = CoseKey.parse(cbor.decode(unpadded(data["passkey"]["key"])))
    key.verify(authenticator + h(raw), unpadded(data["signature"]))
