"""What the files module stores and uses, and its limits. `docs/files.md` states them."""

from vyre_kernel.contract import (
    About,
    Access,
    Blobs,
    Gateway,
    Identity,
    Jobs,
    Kind,
    Module,
    Seal,
    limits,
    roles,
)

FILE_BYTES = 10 * 1024 * limits.MIB
TEXT_BYTES = 4 * limits.MIB  # What is read, written and searched as text.
PREVIEW_BYTES = 25 * limits.MIB
DEPTH = 32
SEARCHED_FILES, SEARCHED_BYTES = 2000, 32 * limits.MIB  # Read in one call. A cursor goes on.
LINK_DAYS = 366

NEW, LIST = "files/new", "files/list"

module = Module(
    "files",
    services={About, Access, Blobs, Gateway, Identity, Jobs, Seal},
    calls={"gate.attachment", "workspaces.download", "workspaces.upload"},
    wording={
        "file.saved": "{who} saved version {version} of the file {name}.",
        "file.binned": "{who} moved {name} to the bin.",
        "file.moved": "{who} moved or renamed {name}.",
        "file.erased": "{who} erased {name} for good.",
        "file.restored": "{who} took {name} out of the bin.",
        "file.unread": "The text of {name} could not be read.",
        "folder.added": "{who} made the folder {name}.",
        "link.added": "{who} made a link to {name}.",
        "link.revoked": "{who} ended a link to {name}.",
    },
    migrations=[
        """
        -- `resource` is "files/" and the ids from a person's top folder down to the item.
        -- `binned` names the item with which this one went to the bin.
        CREATE TABLE files (
            id TEXT PRIMARY KEY, parent TEXT, name TEXT NOT NULL, folded TEXT NOT NULL,
            resource TEXT NOT NULL UNIQUE, is_file INTEGER NOT NULL, version INTEGER,
            updated INTEGER NOT NULL, binned TEXT
        );
        CREATE UNIQUE INDEX files_by_name ON files (parent, folded) WHERE binned IS NULL;
        CREATE INDEX files_in_order ON files (parent, is_file || folded) WHERE binned IS NULL;
        CREATE INDEX files_in_bin ON files (binned) WHERE binned IS NOT NULL;
        -- `words` is the blob that has its text: `blob` itself, or what was taken from a document.
        -- `sealed` lists the sealed fields that it holds, if any.
        CREATE TABLE file_versions (
            file TEXT NOT NULL REFERENCES files ON DELETE CASCADE, number INTEGER NOT NULL,
            blob TEXT NOT NULL, words TEXT, size INTEGER NOT NULL, sha256 TEXT NOT NULL,
            sealed TEXT, author TEXT NOT NULL, created INTEGER NOT NULL,
            PRIMARY KEY (file, number)
        );
        CREATE TABLE file_links (
            id TEXT PRIMARY KEY, file TEXT NOT NULL REFERENCES files ON DELETE CASCADE,
            number INTEGER NOT NULL, fingerprint TEXT NOT NULL UNIQUE, expires INTEGER NOT NULL
        );
        CREATE INDEX file_links_by_file ON file_links (file);
        """
    ],
)
module.allow([roles.MEMBER], [Kind.WRITE], NEW)
module.allow([roles.MEMBER, roles.GUEST], [Kind.READ], LIST)
module.announce("file.saved", "files", "A file is added, or gets a new version.")
