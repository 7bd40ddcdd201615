# Reads zip archives; src/format/zip_reader.h says why libarchive does not.
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(perfmill_static PUBLIC PkgConfig::LIBZIP)
