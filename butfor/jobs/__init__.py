"""Work that makes or checks a dataset, and the places where it runs."""
