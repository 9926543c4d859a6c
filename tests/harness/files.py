"""Uploading, downloading, and reading what was made."""

import json


def upload(caller, name, content, **arguments):
    """The raw reply."""
    query = {"args": json.dumps({"name": name, **arguments})}
    return caller.http.post("/v1/upload/files.upload", params=query, content=content)


def put(caller, name, content, **arguments):
    reply = upload(caller, name, content, **arguments)
    assert reply.status_code == 200, reply.text
    return reply.json()["result"]


def fetch(caller, file, **arguments):
    reply = caller.post("files.download", {"id": file, **arguments})
    assert reply.status_code == 200, reply.text
    return reply.content


def pdf_text(document):
    import pypdfium2

    opened = pypdfium2.PdfDocument(document)
    try:
        return " ".join(" ".join(page.get_textpage().get_text_range().split()) for page in opened)
    finally:
        opened.close()


def visit(client, site, path="/", method="GET", **headers):
    """Asks the caller's daemon for a page of a site, under the default domain."""
    host = site if "." in site else f"{site}.sites.localhost.:{client.daemon.port}"
    return client.http.request(method, path, headers={"Host": host, **headers})
