"""The readers, executors, pipeline steps and commands that come with the core, offered through the public hooks."""
