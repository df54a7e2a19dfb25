"""The operator: a thin layer that feeds `reconcile.decide` and carries out its actions."""
