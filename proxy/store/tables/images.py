"""Descriptions of images, and the images that were brought back."""
