# The events of each processor, by the names in its vendor's manuals.
perfmill_late_library(LIBPFM pfm)
