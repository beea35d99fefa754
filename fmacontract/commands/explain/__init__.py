"""`explain`: what becomes of each site, and why."""
