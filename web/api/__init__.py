"""The routes under /v1, and their OpenAPI description."""
