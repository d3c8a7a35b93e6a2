"""The desk: the pages on which clerks, reviewers and admins work. Routes and words; no rules."""
