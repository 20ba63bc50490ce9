"""The span refined by a forward smooth of the response's whole distribution on its scores."""
