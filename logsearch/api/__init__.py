"""The Python API. Methods import what they need when called, so that a plain search starts quickly."""
