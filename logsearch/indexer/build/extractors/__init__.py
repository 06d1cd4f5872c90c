"""Users' own extractors: named-group regexes in a TOML file, run by cuDF or by pyarrow."""
