"""One learner for each network."""
