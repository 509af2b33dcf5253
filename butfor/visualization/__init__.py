"""Pictures for people: previews of twins, and the report."""
