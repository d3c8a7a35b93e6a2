"""The user's folders, manifests and files, read into samples."""
