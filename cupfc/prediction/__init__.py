"""Rules that predict the response from the reduction, and their out-of-fold errors."""
