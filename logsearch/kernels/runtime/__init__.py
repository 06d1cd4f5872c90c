"""The engines, and the compiling, keeping and loading of their code."""
