"""Cuts the work into tasks, and runs them here or on a cluster."""
