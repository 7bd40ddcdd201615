# Reads zip archives; src/format/zip_reader.h says why libarchive does not.
pkg_check_modules(LIBZIP REQUIRED libzip)
perfmill_late_library(LIBZIP zip)
