# The events of each processor, by the names in its vendor's manuals.
find_library(PFM_LIBRARY pfm REQUIRED)
target_link_libraries(perfmill_static PUBLIC ${PFM_LIBRARY})
