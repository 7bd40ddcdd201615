# Reads trace.zip files.
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(perfmill_static PUBLIC PkgConfig::LIBZIP)

# Deflates several times faster than zlib, which does it otherwise.
pkg_check_modules(LIBISAL IMPORTED_TARGET libisal)
if(LIBISAL_FOUND)
	set_property(SOURCE src/format/zip_writer.c APPEND PROPERTY COMPILE_DEFINITIONS PM_HAVE_ISAL)
	target_link_libraries(perfmill_static PUBLIC PkgConfig::LIBISAL)
endif()
