"""`hunt`: a search for miscompiled multiply-add expressions."""
