"""Turns text into segments."""
