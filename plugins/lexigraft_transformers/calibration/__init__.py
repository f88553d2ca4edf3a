"""Training the embedding rows of new tokens, and nothing else, so that a grafted model is as good as before."""
