"""The autoencoders, and their training."""
