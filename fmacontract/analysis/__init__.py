"""Where values flow, which sums are sites, and at which of them fusing can do harm."""
