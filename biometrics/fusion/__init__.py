"""From raw scores to a decision: calibration, score fusion and the filter bank."""
