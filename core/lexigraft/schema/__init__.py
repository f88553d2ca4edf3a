"""The versions of tokenizer.json, and reading a file of any version into the present one."""
