"""Which prompts may leave, in the dialects of the services that call themselves compatible."""

import json

import pytest

from vyre_adapters.models.prompts import checked
from vyre_kernel.contract import Invalid, Scrubber

REMOTE = "https://files.example.com/a"


def saying(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


def check(fields):
    raw = json.dumps({"model": "m", **fields}).encode()
    return json.loads(checked(raw, "responses", Scrubber()).body)


@pytest.mark.parametrize(
    "fields",
    [
        saying({"type": "document_url", "document_url": REMOTE}),
        saying({"type": "image_url", "Image_URL": {"URL": REMOTE}}),
        saying({"type": "image", "image": REMOTE}),
        saying({"type": "video", "video": [REMOTE]}),
        saying({"fileData": {"fileUri": REMOTE}}),
        {"type": "tool_use", "input": [{"content": [{"image_url": REMOTE}]}]},
        {"Tools": [{"type": "web_search"}]},
        {"tools": [{"type": "function", "Type": "web_search"}]},
        {"tools": [{"urlContext": {}}]},
        {"Plugins": [{"id": "web"}]},
        {"extra_body": {"plugins": [{"id": "web"}]}},
        {"Model": "m:online"},
    ],
)
def test_no_other_spelling_makes_a_provider_reach_the_web(fields):
    with pytest.raises(Invalid):
        check(fields)


def test_an_address_in_words_or_in_a_tools_schema_passes():
    call = {"type": "tool_use", "input": {"url": REMOTE}}
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
    fields = saying({"type": "text", "text": REMOTE}, call, picture)
    fields["tools"] = [{"name": "fetch", "input_schema": {"default": {"url": REMOTE}}}]
    assert check(fields) == {"model": "m", **fields}


def test_an_item_that_passed_once_is_still_scrubbed_and_passes_under_no_other_name():
    raw = b'{"model":"m","messages":[{"type":"web_search","text":"later-secret"},"\\u0061"]}'
    scrubber = Scrubber()
    assert checked(raw, "messages", scrubber).body == raw.replace(b"\\u0061", b"a")
    assert checked(raw, "messages", scrubber).body == raw.replace(b"\\u0061", b"a")
    scrubber.learn([("key", "later-secret")])
    assert b'"text":"{{vault:key}}"' in checked(raw, "messages", scrubber).body
    with pytest.raises(Invalid):
        checked(raw.replace(b"messages", b"tools"), "messages", scrubber)
