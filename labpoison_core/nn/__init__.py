"""The one training path: sparse operations, receptive fields, layers and the trainer."""
