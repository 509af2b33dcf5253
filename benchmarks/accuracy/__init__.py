"""How closely each engine follows the textbook. `python -m benchmarks.accuracy` prints the table."""
