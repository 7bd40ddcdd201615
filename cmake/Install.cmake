# Components: "main", and "drop-ins", whose names clash with those of the autofdo package.
# The installed tree is relocatable: nothing in it holds the prefix.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
set(generated ${PROJECT_BINARY_DIR}/generated)

install(TARGETS perfmill perfmill_shared perfmill_static)
install(DIRECTORY include/perfmill TYPE INCLUDE)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE NOTICE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)
install(FILES packaging/perfmill.bash RENAME perfmill
	DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/perfmill.zsh RENAME _perfmill
	DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
# Under /usr, Debian's zsh looks only here. The prefix is not known until the install.
if(EXISTS /etc/debian_version)
	install(FILES packaging/perfmill.zsh RENAME _perfmill
		DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
endif()

# Python follows the link, and so finds the driver's package beside it.
install(DIRECTORY fleet DESTINATION ${CMAKE_INSTALL_DATADIR}/perfmill USE_SOURCE_PERMISSIONS
	PATTERN __pycache__ EXCLUDE)
file(RELATIVE_PATH fleet_driver ${CMAKE_INSTALL_FULL_BINDIR}
	${CMAKE_INSTALL_FULL_DATADIR}/perfmill/fleet/perfmill-fleet)
file(MAKE_DIRECTORY ${generated})
file(CREATE_LINK ${fleet_driver} ${generated}/perfmill-fleet SYMBOLIC)
install(FILES ${generated}/perfmill-fleet TYPE BIN)
# Its man page is written out, so that the build needs no Python. A test compares it with --help.
configure_file(packaging/perfmill-fleet.1.in ${generated}/perfmill-fleet.1 @ONLY)
install(FILES ${generated}/perfmill-fleet.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

foreach(name IN LISTS drop_in_names)
	install(FILES $<TARGET_FILE_DIR:perfmill>/${name} TYPE BIN COMPONENT drop-ins)
endforeach()

# Man pages come from the tables behind --help, so it takes an executable that runs here.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
	function(perfmill_man_page page component)
		set(path ${PROJECT_BINARY_DIR}/man/${page}.1)
		add_custom_command(OUTPUT ${path} DEPENDS perfmill VERBATIM COMMENT ""
			COMMAND perfmill help --man ${path} ${ARGN})
		install(FILES ${path} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT ${component})
		set(man_pages ${man_pages} ${path} PARENT_SCOPE)
	endfunction()

	file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man)
	perfmill_man_page(perfmill main)
	perfmill_names(command_names src/job/commands)
	foreach(name IN LISTS command_names)
		perfmill_man_page(perfmill-${name} main ${name})
	endforeach()
	foreach(name IN LISTS drop_in_names)
		perfmill_man_page(${name} drop-ins ${name})
	endforeach()
	add_custom_target(man ALL DEPENDS ${man_pages})
endif()

# What the static library needs, as linker flags.
get_target_property(dependencies perfmill_static INTERFACE_LINK_LIBRARIES)
set(private_libraries "")
foreach(dependency IN LISTS dependencies)
	if(dependency STREQUAL "Threads::Threads")
		set(dependency pthread)
	elseif(TARGET ${dependency})
		get_target_property(dependency ${dependency} INTERFACE_LINK_LIBRARIES)
	endif()
	list(TRANSFORM dependency REPLACE "^.*/lib([^/]+)\\.(so|a)$" "\\1")
	list(TRANSFORM dependency PREPEND "-l")
	list(APPEND private_libraries ${dependency})
endforeach()
list(REMOVE_DUPLICATES private_libraries)
list(JOIN private_libraries " " private_flags)

file(RELATIVE_PATH library_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/perfmill.pc.in ${generated}/perfmill.pc @ONLY)
configure_file(packaging/perfmill-config.cmake.in ${generated}/perfmill-config.cmake @ONLY)
write_basic_package_version_file(${generated}/perfmill-config-version.cmake
	COMPATIBILITY AnyNewerVersion)
install(FILES ${generated}/perfmill.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${generated}/perfmill-config.cmake ${generated}/perfmill-config-version.cmake
	DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/perfmill)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The perfmill developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/FinishDeb.cmake)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME perfmill)
set(CPACK_DEBIAN_MAIN_PACKAGE_SHLIBDEPS ON)
string(REGEX MATCH "^[0-9]+" capstone_major ${CAPSTONE_VERSION})
# dpkg-shlibdeps does not see the libraries that are loaded when they are first needed.
get_property(late_packages GLOBAL PROPERTY perfmill_late_packages)
list(JOIN late_packages ", " CPACK_DEBIAN_MAIN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS "libcapstone${capstone_major}, libipt2, libopencsd1")
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "python3 (>= 3.10)") # for perfmill-fleet
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The perfmill command, libperfmill and its headers.")
set(CPACK_DEBIAN_DROP-INS_PACKAGE_NAME perfmill-drop-ins)
set(CPACK_DEBIAN_DROP-INS_PACKAGE_DEPENDS "perfmill (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_DROP-INS_PACKAGE_CONFLICTS autofdo)
set(CPACK_DEBIAN_DROP-INS_DESCRIPTION "perfmill under the names of the tools that it replaces.")
include(CPack)
