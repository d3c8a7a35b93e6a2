"""What fast code stands on: compiling, vector instructions and threads."""
