"""Where the icons, the style sheet and the samples are."""

from pathlib import Path

# Not by importing `resources`, since a program of the user's may have a package of that name.
RESOURCES = Path(__file__).parents[2] / "resources"
