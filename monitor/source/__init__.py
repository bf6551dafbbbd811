"""The users' database, read-only. It does the counting, and only counts leave it."""
