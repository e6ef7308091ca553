"""The default autoencoder: places for small things, and a summary of the scene for a camera."""
