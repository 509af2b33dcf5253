"""The work that makes and checks datasets, and the places where it runs."""
