"""LLVM text to an SSA graph with source spans, instructions to terms, and edits back to text."""
