"""`eval`: a function's bit-exact results as written, on rows of inputs."""
