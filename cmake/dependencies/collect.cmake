# Reads trace.zip files. They are written with zlib alone, on several threads.
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(perfmill_static PUBLIC PkgConfig::LIBZIP)
