"""`_bz2`, `_lzma` and `_zstd`, over the streams of python/sandbox/compression."""
