# The agent is loaded into other people's programs, which may have any C library and any sanitizer.
# So it is linked against none: it asks for no symbol version, and brings its own string functions.

set(agent_folder ${CMAKE_INSTALL_LIBDIR}/perfmill)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
	return()
endif()

execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${ZYDIS_LIBRARY} OUTPUT_VARIABLE zydis_headers)
string(REGEX MATCH "SONAME +([^\n]+)" zydis_soname "${zydis_headers}")
set(zydis_soname ${CMAKE_MATCH_1})

file(GLOB agent_sources CONFIGURE_DEPENDS src/record/agent/*.c src/record/engine/*.c)
add_library(perfmill-agent MODULE ${agent_sources} src/arch/x86_instruction.c
	src/arch/x86_common.c src/arch/x86_operation.c src/arch/x86_timing.c)
target_include_directories(perfmill-agent PRIVATE src include)
target_compile_definitions(perfmill-agent PRIVATE PM_ZYDIS_SONAME="${zydis_soname}")
target_compile_options(perfmill-agent PRIVATE -O2 -fno-sanitize=all -fno-stack-protector
	-fcf-protection=none -U_FORTIFY_SOURCE -fasynchronous-unwind-tables)
set_property(SOURCE src/record/agent/strings.c APPEND PROPERTY COMPILE_OPTIONS -ffreestanding)
# Before glibc 2.34, dlsym() was in a library of its own. Later ones keep an empty one of that name.
target_link_options(perfmill-agent PRIVATE -fno-sanitize=all -nostdlib LINKER:-z,now
	LINKER:-z,nodelete LINKER:--no-as-needed -l:libdl.so.2)
if(PERFMILL_WERROR)
	target_compile_options(perfmill-agent PRIVATE -Werror)
endif()
add_dependencies(perfmill perfmill-agent)
install(TARGETS perfmill-agent LIBRARY DESTINATION ${agent_folder})

include(${CMAKE_CURRENT_LIST_DIR}/AgentPlatforms.cmake)
