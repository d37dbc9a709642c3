"""The rows of `table`, one file for each family of ops."""
