cmake_minimum_required(VERSION 3.18)
project(perfmill VERSION 0.1.0 LANGUAGES C
	DESCRIPTION "Turns Linux perf.data into profiles for people and compilers")

option(PERFMILL_WERROR "Treat compiler warnings as errors" OFF)
option(PERFMILL_TESTS "Build the unit tests (needs cmocka)" OFF)
set(PERFMILL_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
	set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 PM_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
	-Wundef -Wvla -Wno-missing-field-initializers)
if(PERFMILL_SANITIZE)
	add_compile_options(-fsanitize=${PERFMILL_SANITIZE} -fno-sanitize-recover=all
		-fno-omit-frame-pointer)
	add_link_options(-fsanitize=${PERFMILL_SANITIZE})
endif()

include(cmake/Tables.cmake)

# Each layer is a folder of src/; docs/architecture.md says which may include which.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/(record/agent|optimize/hook|trace/pt|trace/coresight)/")
perfmill_table(input_table pm_input_table "struct pm_input_kind" pm_input_ job/load.h src/job/inputs)
perfmill_table(output_table pm_output_table "struct pm_output_format" pm_output_ job/format.h
	src/job/outputs)
perfmill_table(command_table pm_command_table "struct pm_command" pm_command_ job/command.h
	src/job/commands)
add_library(perfmill_static STATIC ${library_sources} ${input_table} ${output_table}
	${command_table})
set_target_properties(perfmill_static PROPERTIES OUTPUT_NAME perfmill)
target_include_directories(perfmill_static PUBLIC src include)

# Each file there adds one group of libraries, or of embedded files, to perfmill_static.
find_package(PkgConfig REQUIRED)
include(cmake/LateLibrary.cmake)
file(GLOB dependency_files CONFIGURE_DEPENDS cmake/dependencies/*.cmake)
foreach(dependency_file IN LISTS dependency_files)
	include(${dependency_file})
endforeach()

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS cli/*.c)
perfmill_table(drop_in_table drop_in_table "struct drop_in" drop_in_ cli/invocation.h cli/compat)
list(FILTER command_sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(perfmill_commands OBJECT ${command_sources} ${drop_in_table})
target_include_directories(perfmill_commands PUBLIC .)
target_link_libraries(perfmill_commands PUBLIC perfmill_static)
add_executable(perfmill cli/main.c)
target_link_libraries(perfmill PRIVATE perfmill_commands)

perfmill_names(drop_in_names cli/compat)
foreach(name IN LISTS drop_in_names)
	add_custom_command(TARGET perfmill POST_BUILD VERBATIM
		COMMAND ${CMAKE_COMMAND} -E create_symlink perfmill $<TARGET_FILE_DIR:perfmill>/${name})
endforeach()

include(cmake/SharedLibrary.cmake)
include(cmake/Install.cmake)
include(cmake/Agent.cmake)
include(cmake/Hook.cmake)

if(PERFMILL_WERROR)
	set_property(TARGET perfmill_static perfmill_commands perfmill APPEND
		PROPERTY COMPILE_OPTIONS -Werror)
endif()

if(PERFMILL_TESTS)
	enable_testing()
	add_subdirectory(tests)
endif()
