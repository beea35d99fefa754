"""Runs the typed program: on terms (`executor.execute`), or on bits (`concrete.run`)."""
