"""Jobs, the runner that computes them, and the folder that keeps their results."""
