"""From data and options to a prepared model, and from that to a fit at one dimension."""
