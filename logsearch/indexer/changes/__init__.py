"""Finds what is new in a log."""
