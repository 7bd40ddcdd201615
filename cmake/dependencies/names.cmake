option(PERFMILL_DEMANGLE "Demangle C++ and Rust names with libiberty (partly LGPL)" ON)

pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libelf libdw)
target_link_libraries(perfmill_static PUBLIC PkgConfig::ELFUTILS ${CMAKE_DL_LIBS})

if(PERFMILL_DEMANGLE)
	find_path(LIBIBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty)
	find_library(LIBIBERTY_LIBRARY NAMES iberty_pic iberty)
	if(NOT LIBIBERTY_INCLUDE_DIR OR NOT LIBIBERTY_LIBRARY)
		message(FATAL_ERROR "libiberty is missing: install libiberty-dev (binutils-devel), "
			"or leave names mangled with -DPERFMILL_DEMANGLE=OFF")
	endif()
	set_source_files_properties(src/object/demangle.c PROPERTIES
		COMPILE_DEFINITIONS PM_HAVE_LIBIBERTY COMPILE_OPTIONS "-isystem;${LIBIBERTY_INCLUDE_DIR}")
	target_link_libraries(perfmill_static PUBLIC ${LIBIBERTY_LIBRARY})
endif()
