"""One queue, leased through the database, for all long work."""
