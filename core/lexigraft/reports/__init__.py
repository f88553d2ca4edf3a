"""What people read about tokenizers: comparisons, checks and inspections."""
