"""A compiler's code, judged against its IR."""
