# `perfmill optimize` preloads the hook into every process of a build, so it has no sanitizer.

add_library(perfmill-hook MODULE src/optimize/hook/hook.c)
target_include_directories(perfmill-hook PRIVATE src)
target_compile_options(perfmill-hook PRIVATE -fno-sanitize=all $<$<BOOL:${PERFMILL_WERROR}>:-Werror>)
target_link_options(perfmill-hook PRIVATE -fno-sanitize=all)
add_dependencies(perfmill perfmill-hook)
install(TARGETS perfmill-hook LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/perfmill)
