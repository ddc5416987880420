"""Run a user's PyG module unchanged, on sparse features and on the receptive field only.

Its ``forward`` gets a placeholder for the features. `recording` turns the operations that it knows
into `steps`, and `layers` does so for message passing. Any other operation gets real tensors.
"""
