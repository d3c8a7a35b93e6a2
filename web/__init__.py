"""The HTTP API and the desk, on the one service. Routes and pages; no rules."""
