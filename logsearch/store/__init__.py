"""The disk format: catalog, text blocks, word index and tables."""
