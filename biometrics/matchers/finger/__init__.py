"""The fingerprint matcher: minutiae, a quick screen and a full comparison."""
