"""Finds and filters stored text: queries, their plans and their hits."""
