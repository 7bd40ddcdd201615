# The shared library is what the public functions need of the static one, so nothing is compiled twice.

set(version_script ${PROJECT_SOURCE_DIR}/src/api/libperfmill.map)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_script})
file(READ ${version_script} public_functions)
string(REGEX MATCHALL "pm_[a-z_]+" public_functions "${public_functions}")
list(TRANSFORM public_functions PREPEND "LINKER:--undefined=")

set(anchor ${PROJECT_BINARY_DIR}/generated/shared_library.c)
file(CONFIGURE OUTPUT ${anchor} CONTENT "#include <perfmill/perfmill.h>\n")
add_library(perfmill_shared SHARED ${anchor})
target_link_libraries(perfmill_shared PRIVATE perfmill_static)
target_link_options(perfmill_shared PRIVATE ${public_functions}
	"LINKER:--version-script=${version_script}")
set_target_properties(perfmill_shared PROPERTIES OUTPUT_NAME perfmill VERSION ${PROJECT_VERSION}
	SOVERSION 0 LINK_DEPENDS ${version_script})
