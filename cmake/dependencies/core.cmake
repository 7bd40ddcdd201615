set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
pkg_check_modules(COMPRESSION REQUIRED IMPORTED_TARGET libzstd zlib libarchive>=3.3.3)
# Used as a header only.
pkg_check_modules(XXHASH REQUIRED libxxhash)
target_include_directories(perfmill_static SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(perfmill_static PUBLIC PkgConfig::COMPRESSION Threads::Threads m)

# Deflates several times faster than zlib, which does it otherwise.
pkg_check_modules(LIBISAL IMPORTED_TARGET libisal)
if(LIBISAL_FOUND)
	set_property(SOURCE src/base/deflate.c APPEND PROPERTY COMPILE_DEFINITIONS PM_HAVE_ISAL)
	target_link_libraries(perfmill_static PUBLIC PkgConfig::LIBISAL)
endif()
