"""The plain look: flat colours with marks that show spin, a chequered floor, one sun, hard shadows and a sky.

Colours are in linear light throughout.
"""
