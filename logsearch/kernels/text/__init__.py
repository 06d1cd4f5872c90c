"""Kernels on bytes: records, templates, words and matches."""
