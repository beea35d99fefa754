"""`blame`: the source lines whose fusion makes a command fail, or changes what it prints."""
