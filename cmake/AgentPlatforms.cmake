# Programs that use musl, and 32-bit ones, inherit LD_PRELOAD too. So it names the agent by way of
# $PLATFORM, and each of its values has a folder: see src/record/agent_link/library.c.
foreach(platform x86_64 haswell xeon_phi \$PLATFORM)
	set(platform_folder ${PROJECT_BINARY_DIR}/${platform})
	file(MAKE_DIRECTORY ${platform_folder})
	file(CREATE_LINK ../libperfmill-agent.so ${platform_folder}/libperfmill-agent.so SYMBOLIC)
	install(DIRECTORY ${platform_folder} DESTINATION ${agent_folder})
endforeach()

set(empty_agent ${PROJECT_BINARY_DIR}/i686/libperfmill-agent.so)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/i686)
add_custom_command(OUTPUT ${empty_agent} VERBATIM COMMAND ${CMAKE_C_COMPILER} -m32 -shared -nostdlib
	-Wl,-z,noexecstack -x c /dev/null -o ${empty_agent})
target_sources(perfmill-agent PRIVATE ${empty_agent})
install(FILES ${empty_agent} DESTINATION ${agent_folder}/i686)

get_filename_component(zydis_folder ${ZYDIS_LIBRARY} DIRECTORY)
set_property(SOURCE src/record/agent/decoder.c APPEND PROPERTY COMPILE_DEFINITIONS
	PM_ZYDIS_FOLDER="${zydis_folder}")
