"""A thin driver that spreads `perfmill merge` and `perfmill convert` over Dask workers."""

# That of CMakeLists.txt, which an installed driver cannot read. A test keeps the two equal.
VERSION = "0.1.0"
