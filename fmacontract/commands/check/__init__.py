"""`check`: may one function replace another?"""
