"""What a check gives, and the files that are written from it."""
