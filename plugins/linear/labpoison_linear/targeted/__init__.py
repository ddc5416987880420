"""Change the predictions of chosen test nodes with as few flips as possible."""
