"""The part whose bottleneck is a keypoint for each small thing. `train.py` fits it."""
