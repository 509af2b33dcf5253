"""Arms: their grammar, and the interventions that they become once their names are resolved."""
