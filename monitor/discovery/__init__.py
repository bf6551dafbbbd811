"""Works out a model's settings from samples of the users' tables. Values decide, and names only hint."""
