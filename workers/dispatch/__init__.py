"""From a submitted job to a claimed task."""
