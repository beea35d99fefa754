"""Object files and assembly, lifted into the typed program."""
