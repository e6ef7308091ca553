"""The autoencoder whose bottleneck is the places of things. `train.py` joins its parts."""
