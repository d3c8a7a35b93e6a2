"""Face matchers: detect, align, embed."""
