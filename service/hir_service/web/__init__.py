"""What every route shares: keys, bodies, schemas and error replies."""
