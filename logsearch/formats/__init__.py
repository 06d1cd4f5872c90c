"""What is known of each tool's and wrapper's output: a TOML file for each, and the code that loads them."""
