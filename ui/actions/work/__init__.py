"""What the commands do: the questions that they ask, and the jobs that they start."""
