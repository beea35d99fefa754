"""`prove`: rules, judged in every format and mode in which they can fire."""
