# Reads trace.zip files.
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(perfmill_static PUBLIC PkgConfig::LIBZIP)
