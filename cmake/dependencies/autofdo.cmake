# LLVM profiles name functions by their MD5.
pkg_check_modules(MD REQUIRED IMPORTED_TARGET libmd)
target_link_libraries(perfmill_static PUBLIC PkgConfig::MD)

# x86 instruction lengths.
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
target_link_libraries(perfmill_static PUBLIC ${ZYDIS_LIBRARY})
