"""The cache of partial layer representations, in memory and in Redis."""
