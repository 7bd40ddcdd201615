# `perfmill optimize` preloads the hook into every process of a build, so it has no sanitizer.

add_library(perfmill-hook MODULE src/optimize/hook/hook.c)
target_include_directories(perfmill-hook PRIVATE src)
target_compile_options(perfmill-hook PRIVATE -fno-sanitize=all $<$<BOOL:${PERFMILL_WERROR}>:-Werror>)
target_link_options(perfmill-hook PRIVATE -fno-sanitize=all)
add_dependencies(perfmill perfmill-hook)
install(TARGETS perfmill-hook LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/perfmill)

file(RELATIVE_PATH own_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/perfmill)
set_property(SOURCE src/os/own_library.c APPEND PROPERTY COMPILE_DEFINITIONS
	PM_OWN_FOLDER_FROM_BIN="${own_from_bin}" PM_OWN_FOLDER="${CMAKE_INSTALL_FULL_LIBDIR}/perfmill")
