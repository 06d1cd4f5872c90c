"""Kernels that read what a record says."""
