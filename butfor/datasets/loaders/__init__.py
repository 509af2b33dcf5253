"""Map-style datasets for training, and the order in which to read them. Nothing here imports PyTorch or JAX."""
