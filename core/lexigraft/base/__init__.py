"""What every other layer stands on: errors, limits, files, and loading the compiled kernels."""
