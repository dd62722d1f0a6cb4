"""What the window is showing. Panels subscribe to it, and commands change it."""
