"""The combiner: chooses fma, mad or a multiply and an add for each site, and has every rewrite proved."""
