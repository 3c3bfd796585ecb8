"""The tables of a workspace."""

from anchor_av.running.database import Schema

# The owner of the copy that everybody shares. A second reviewer's copy is under their name.
SHARED = ""

_FIRST = """
CREATE TABLE info (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE media (
    key TEXT PRIMARY KEY, path TEXT NOT NULL, name TEXT NOT NULL, words TEXT NOT NULL
);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, media TEXT,
    -- The digest of the source's latest version; null for a document written in the studio.
    source TEXT,
    -- 0 once the source has dropped a document that nobody had worked on.
    listed INTEGER NOT NULL DEFAULT 1,
    notice TEXT, state TEXT NOT NULL DEFAULT 'open', assignee TEXT, verdict TEXT,
    finished_by TEXT, finished_revision INTEGER, reviewed_by TEXT, updated_by TEXT, updated_at TEXT,
    need REAL, title TEXT, reasons TEXT, subject TEXT, words TEXT
);
CREATE INDEX entries_by_media ON entries (media);
CREATE TABLE tags (
    entry INTEGER NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (entry, key, value)
) WITHOUT ROWID;
CREATE INDEX tags_by_value ON tags (key, value);
CREATE TABLE copies (
    entry INTEGER NOT NULL, owner TEXT NOT NULL, revision INTEGER NOT NULL, problems TEXT NOT NULL,
    text BLOB NOT NULL, PRIMARY KEY (entry, owner)
);
CREATE TABLE revisions (
    entry INTEGER NOT NULL, owner TEXT NOT NULL, revision INTEGER NOT NULL,
    person TEXT, at TEXT NOT NULL, action TEXT NOT NULL, fields TEXT NOT NULL, change TEXT,
    -- The revision of the shared copy that holds the source's draft which this one grew from.
    draft INTEGER NOT NULL,
    -- `body` is the difference from `parent`, or at `depth` 0 the whole text.
    parent INTEGER, depth INTEGER NOT NULL, body BLOB NOT NULL,
    PRIMARY KEY (entry, owner, revision)
);
CREATE INDEX revisions_by_change ON revisions (entry, owner, change) WHERE change IS NOT NULL;
CREATE INDEX revisions_by_person ON revisions (person) WHERE person IS NOT NULL;
CREATE TABLE marks (
    number INTEGER PRIMARY KEY, entry INTEGER NOT NULL, person TEXT NOT NULL, at TEXT NOT NULL,
    subject TEXT NOT NULL, record TEXT NOT NULL
);
CREATE INDEX marks_by_entry ON marks (entry);
-- Two people's versions, as they were when both had first finished.
CREATE TABLE pairs (
    entry INTEGER PRIMARY KEY, first_revision INTEGER NOT NULL, reviewer TEXT NOT NULL,
    second_revision INTEGER NOT NULL, measures TEXT
)
"""

WORKSPACE = Schema(
    "workspace.sqlite",
    b"ANCS",
    (_FIRST,),
    noun="workspace",
    made_by="anchor studio",
    when_busy="If that is a studio, open its address: one studio serves a whole team.",
    when_unwritable="Give --workspace a folder that you can write to.",
)
