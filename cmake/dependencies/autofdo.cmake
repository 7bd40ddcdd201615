# LLVM profiles name functions by their MD5.
pkg_check_modules(MD REQUIRED IMPORTED_TARGET libmd)
target_link_libraries(perfmill_static PUBLIC PkgConfig::MD)
