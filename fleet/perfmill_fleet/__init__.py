"""A thin driver that spreads `perfmill merge` and `perfmill convert` over Dask workers."""
