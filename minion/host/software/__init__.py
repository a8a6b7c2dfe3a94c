"""Running git, pip and their like for a user."""
