"""The autoencoder whose bottleneck is a keypoint for each object. `train.py` joins its parts."""
