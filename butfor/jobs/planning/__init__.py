"""What happens before any shard is built: from a user's request to the manifest that a folder holds."""
