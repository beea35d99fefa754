"""What the operations of the table mean, written once over the primitives of `semantics.kernel`."""
