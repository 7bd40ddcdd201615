set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
# ISA-L deflates, and libdeflate expands debug info, several times faster than zlib.
pkg_check_modules(COMPRESSION REQUIRED IMPORTED_TARGET libzstd zlib liblzma libisal libdeflate)
pkg_check_modules(LIBARCHIVE REQUIRED libarchive>=3.3.3)
perfmill_late_library(LIBARCHIVE archive)
# Used as a header only.
pkg_check_modules(XXHASH REQUIRED libxxhash)
target_include_directories(perfmill_static SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(perfmill_static PUBLIC PkgConfig::COMPRESSION Threads::Threads m)
