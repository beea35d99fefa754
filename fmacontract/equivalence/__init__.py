"""Whether two things that execute agree."""
