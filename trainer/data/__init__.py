"""Frames to pretrain on."""
