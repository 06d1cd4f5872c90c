"""Helpers for tables that know nothing of logs: plain rows, NumPy columns and Arrow arrays."""
