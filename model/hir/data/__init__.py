"""Tables in, encoded logs out."""
