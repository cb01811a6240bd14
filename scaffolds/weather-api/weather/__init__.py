"""A small weather API."""
