"""From words to ids, and from ids to finished encodings."""
