"""What out-of-bag errors say about the truth behind a prediction. All that is kept averages five or more rows."""
