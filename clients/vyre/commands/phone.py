from vyre.shell import calls, output


def main() -> None:
    """Add a phone: scan a QR code, check the words, and sign."""
    url = calls.call("expose.mine")["url"] or calls.call("system.status")["url"]
    if not url.startswith("https:"):
        output.fail("A phone needs an HTTPS address. An admin adds one with `vyre expose add`.")
    request = calls.call("team.expect_phone")["request"]
    link = f"{url}/phone/join#{request}"
    output.note("Open this on the phone within ten minutes:", f"  {link}")
    output.qr_code(link)
    with output.progress("Waiting for the phone"):
        while not calls.call("team.await_phone")["arrived"]:
            pass
    words = calls.call("team.pairing", request=request)["words"]
    output.note(f"Sign only if the phone shows: {words}")
    calls.act("team.pair", "Now finish on the phone.", request=request)
