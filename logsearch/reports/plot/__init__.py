"""Plots metrics: `curves` decides what the lines are, `terminal` and `picture` draw them."""
