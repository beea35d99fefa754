"""`opt`: rewritten IR, with a proved verdict for each rewrite."""
