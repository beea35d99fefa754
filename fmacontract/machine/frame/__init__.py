"""What all lifters share: registers, memory, the stack, control flow, and the way into the typed program."""
