"""A source and its steps, edits and projects, and the public classes in front of them."""
