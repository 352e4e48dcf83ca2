"""Files and frames as blocks of cells, and tables back to files. It knows nothing of logs or models."""
