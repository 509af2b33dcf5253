"""The arrow-of-time benchmark: matched clips, played forward and reversed."""
