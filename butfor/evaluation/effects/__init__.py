"""The true effect of each arm, beside what the observational rollouts alone would suggest."""
