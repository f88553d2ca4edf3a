"""Making a step and a command from a function, so that its options are declared once."""
