"""The palm matcher: competitive code on cropped palm regions."""
