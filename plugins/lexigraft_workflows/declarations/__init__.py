"""Reading an operation from its function, and taking it as a step."""
