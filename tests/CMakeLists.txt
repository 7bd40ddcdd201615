pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source IN LISTS unit_tests)
	get_filename_component(name ${source} NAME_WE)
	add_executable(${name} ${source})
	target_link_libraries(${name} PRIVATE perfmill_static PkgConfig::CMOCKA)
	target_compile_definitions(${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
	add_test(NAME ${name} COMMAND ${name})
endforeach()
target_compile_options(namer_test PRIVATE -g) # it looks up its own lines

# Programs through which end-to-end tests reach parts of the library that no command exposes.
file(GLOB drivers CONFIGURE_DEPENDS drivers/*.c)
foreach(source IN LISTS drivers)
	get_filename_component(name ${source} NAME_WE)
	add_executable(${name} ${source})
	target_link_libraries(${name} PRIVATE perfmill_static)
endforeach()

# They look for these beside themselves.
foreach(name libperfmill-agent.so perfmill)
	file(CREATE_LINK ../${name} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()

# Runs a command again and again, with one allocation after another failing.
add_executable(starve fuzz/starve.c)
target_link_libraries(starve PRIVATE perfmill_commands)
foreach(function malloc calloc realloc reallocarray aligned_alloc strdup strndup)
	target_link_options(starve PRIVATE LINKER:--wrap=${function})
endforeach()

# libFuzzer's main() is linked only where the whole build is instrumented for it: see scripts/fuzz.
if(PERFMILL_SANITIZE MATCHES fuzzer-no-link)
	add_executable(fuzzer fuzz/fuzzer.c)
	target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
	target_link_libraries(fuzzer PRIVATE perfmill_commands)
endif()

add_executable(damage fuzz/damage.c fuzz/fuzzer.c)
target_link_libraries(damage PRIVATE perfmill_commands)
