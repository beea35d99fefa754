"""LLVM text to the typed program, and edits back to the user's text."""
