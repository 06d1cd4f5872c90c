"""The tables of the catalog. `docs/format.md` describes them."""

SCHEMA = """
CREATE TABLE runs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, family INTEGER UNIQUE);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL, path BLOB NOT NULL,
    size INTEGER NOT NULL, lines INTEGER NOT NULL, mtime REAL NOT NULL, rank INTEGER, attempt INTEGER,
    encoding TEXT, unrotated BLOB, age INTEGER NOT NULL DEFAULT 0,
    current INTEGER NOT NULL DEFAULT 1, archive INTEGER, inode INTEGER, head INTEGER
);
CREATE INDEX files_by_run ON files (run, path);
CREATE INDEX files_by_path ON files (path);
CREATE INDEX files_by_unrotated ON files (unrotated) WHERE unrotated IS NOT NULL;
CREATE INDEX files_by_inode ON files (inode);
CREATE INDEX files_by_head ON files (head);
CREATE TABLE segments (
    name TEXT PRIMARY KEY, blocks INTEGER NOT NULL, size INTEGER NOT NULL,
    extractors TEXT NOT NULL, manifest TEXT NOT NULL, earliest INTEGER, latest INTEGER
) WITHOUT ROWID;
CREATE TABLE pieces (
    file INTEGER NOT NULL, start INTEGER NOT NULL, size INTEGER NOT NULL, first_line INTEGER NOT NULL,
    segment TEXT NOT NULL, first_block INTEGER NOT NULL, blocks INTEGER NOT NULL,
    PRIMARY KEY (file, start)
) WITHOUT ROWID;
CREATE INDEX pieces_by_segment ON pieces (segment, first_block);
CREATE TABLE remnants (file INTEGER, segment TEXT, PRIMARY KEY (file, segment)) WITHOUT ROWID;
CREATE INDEX remnants_by_segment ON remnants (segment);
CREATE TABLE due (segment TEXT PRIMARY KEY, scope TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE sources (
    path BLOB PRIMARY KEY, stamp INTEGER NOT NULL, borrowed INTEGER NOT NULL, excludes INTEGER, problem BLOB
) WITHOUT ROWID;
"""

ADDED_SCHEMA = """
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS replaced (file INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS shares (
    file INTEGER, start INTEGER, size INTEGER NOT NULL, later INTEGER NOT NULL, later_start INTEGER NOT NULL,
    PRIMARY KEY (file, start)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS shares_by_later ON shares (later);
CREATE TABLE IF NOT EXISTS paths (path BLOB PRIMARY KEY, options TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS zones (file INTEGER PRIMARY KEY, zone TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS removed (log INTEGER PRIMARY KEY, source INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS sampled (
    file INTEGER PRIMARY KEY, due INTEGER NOT NULL, checks INTEGER NOT NULL, size INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS kinds (file INTEGER PRIMARY KEY, kind TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS joined (family INTEGER PRIMARY KEY, run INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS rewound (file INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS copies (file INTEGER PRIMARY KEY, original INTEGER NOT NULL);
"""
"""The tables that an older format may lack."""

ADDED_TABLES = [line.split()[5] for line in ADDED_SCHEMA.splitlines() if line.startswith("CREATE TABLE")]
