"""How well a model predicts encoded rows. Validation and `hir evaluate` both come here."""
