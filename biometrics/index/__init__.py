"""Index codes (Gyaourova and Ross): references, transforms, scans and retrieval."""
