"""Labels for real photos, from the teachers."""
