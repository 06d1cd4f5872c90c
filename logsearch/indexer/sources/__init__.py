"""Lists, opens, unpacks and names logs."""
