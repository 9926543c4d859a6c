"""What the records module stores and uses, and its limits."""

from typing import Annotated

from pydantic import AfterValidator, Field

from vyre_kernel.contract import (
    Access,
    Args,
    Gateway,
    Id,
    Identity,
    Kind,
    Line,
    Module,
    Seal,
    roles,
)

module = Module(
    "records",
    services={Access, Gateway, Identity, Seal},
    calls={"files.get"},
    migrations=[
        """
        CREATE TABLE record_types (
            id TEXT PRIMARY KEY, name TEXT NOT NULL COLLATE NOCASE, version INTEGER NOT NULL,
            fields TEXT NOT NULL
        );
        CREATE TABLE record_changes (
            type TEXT NOT NULL, record TEXT NOT NULL, version INTEGER NOT NULL, what TEXT NOT NULL,
            time INTEGER NOT NULL, author TEXT NOT NULL, earlier TEXT, later TEXT,
            PRIMARY KEY (type, record, version, what)
        ) WITHOUT ROWID;
        CREATE TABLE record_imports (
            id INTEGER PRIMARY KEY AUTOINCREMENT, type TEXT NOT NULL, makes_type INTEGER NOT NULL,
            after INTEGER NOT NULL
        );
        """
    ],
    wording={
        "record.added": "{who} added a record to {type}.",
        "record.changed": "{who} changed a record in {type}.",
        "record.binned": "{who} moved a record of {type} to the bin.",
        "record.restored": "{who} took a record of {type} out of the bin.",
        "record.erased": "{who} erased a record of {type} for good.",
        "records.imported": "{who} imported {rows} rows into {type}.",
        "record_type.added": "{who} defined the record type {name}.",
        "record_type.changed": "{who} changed the record type {name}.",
        "record_type.erased": "{who} erased the record type {name}.",
    },
)

RECORDS = "records"  # Beneath it: a type's id, then a record's id.
NEW_TYPES = "records/new"

module.allow([roles.MEMBER], [Kind.READ, Kind.WRITE], NEW_TYPES)
module.announce("records.imported", RECORDS, "A file was imported into a `type`.")

FIELDS = 120  # For each type, with those that were removed.
CHOICES = 200
TEXT_LENGTH = 32_000  # What a spreadsheet's cell holds.
PAGE = 500
NAMED_ROWS = 10  # How many rows a refusal names.

Name = Annotated[Line, Field(max_length=100, pattern=r"\S"), AfterValidator(str.strip)]


class OneType(Args):
    type: Name
    """The name or id of a type, from records.types."""


class OneRecord(Args):
    id: Id
    """The record's id."""
