"""Labels that say how far each counterfactual can be trusted. They discard nothing."""
