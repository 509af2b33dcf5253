"""The causal discovery benchmark: predicted graphs against the true one."""
