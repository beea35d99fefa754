"""One folder a command: what it runs, its result type, and how that is shown."""
