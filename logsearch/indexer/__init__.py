"""Turns sources into segments and publishes them."""
