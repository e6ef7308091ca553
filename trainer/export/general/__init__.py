"""The packaged `general` encoder: a fixed graph, fitted to no frames, that needs no torch.

frame ─► `pixels`: what stands out, by colour ─► `tracker`: one thing of each ─► `features`
"""
