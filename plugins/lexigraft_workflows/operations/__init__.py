"""The operations of this plugin: encoding, saving, running pipelines, and describing what is installed."""
