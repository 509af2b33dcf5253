"""The scene language, interventions, the graph and recipes."""
