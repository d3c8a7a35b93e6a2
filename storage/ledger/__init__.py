"""Jobs, their tasks, inputs and outcomes."""
