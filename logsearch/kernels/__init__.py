"""Bytes in, columns out, on CPU threads or a CUDA device. No I/O on logs happens here."""
