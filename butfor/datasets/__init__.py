"""The format of a dataset, and how it is written and read.

- The folder: `folder`, `manifest`, `assets`, `seals` and `deleting`.
- Writing: `writer`, with `chunks`. Reading: `reader`, with `shards` and `decoding`; then `summary` and `splits`.
- Pixels: `looks` gathers what the renderer needs, `pixels` draws on demand, `films` draws for storage at
  `pixel_paths`, and `video` makes MP4 and GIF files.
- For other tools: `loaders` and `exports`.
"""
