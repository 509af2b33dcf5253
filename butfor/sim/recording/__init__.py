"""What a dataset keeps of each rollout: state, variables, contacts and labels."""
