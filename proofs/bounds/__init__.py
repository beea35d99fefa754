"""Sound bounds on rounding error over ranges of inputs, and the search for the input that comes nearest to them."""
