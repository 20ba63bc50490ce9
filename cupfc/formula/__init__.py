"""From a data frame to a numeric design, and the recipe that does the same for new rows."""
