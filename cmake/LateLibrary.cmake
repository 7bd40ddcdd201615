# A library that is loaded when it is first needed, as src/base/late_library.h explains, and that
# perfmill cannot do without. The code gets its name as PM_<NAME>_SONAME.
function(perfmill_late_library name file)
	find_library(${name}_FILE ${file} HINTS ${${name}_LIBRARY_DIRS} REQUIRED)
	execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${CMAKE_READELF} -d ${${name}_FILE}
		OUTPUT_VARIABLE tags)
	if(NOT tags MATCHES "SONAME[^[]*\\[(lib${file}\\.so\\.([0-9]+))")
		message(FATAL_ERROR "${${name}_FILE} is not a shared library with a version")
	endif()
	target_compile_definitions(perfmill_static PRIVATE PM_${name}_SONAME="${CMAKE_MATCH_1}")
	target_include_directories(perfmill_static SYSTEM PUBLIC ${${name}_INCLUDE_DIRS})
	set_property(GLOBAL APPEND PROPERTY perfmill_late_packages lib${file}${CMAKE_MATCH_2})
endfunction()
