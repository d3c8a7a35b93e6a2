"""The earlier default matcher, for the galleries that were made with it. Only it imports dlib."""
