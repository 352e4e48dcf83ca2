"""What is done with a trained model away from the service: scoring whole files, and export."""
