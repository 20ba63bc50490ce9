"""Principal fitted components: the likelihood, its error structures and its tests."""
