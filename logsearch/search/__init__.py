"""Reads an index: queries, record fields, metrics and settings."""
