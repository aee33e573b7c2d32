"""Everything that makes a model folder from photos. Tracking never imports this package."""
