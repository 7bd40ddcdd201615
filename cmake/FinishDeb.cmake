# cpack runs this on the staged files. It adds what Debian's policy asks of a package, and leaves
# the tarball and a plain install as they are.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
	return()
endif()

file(READ "${CMAKE_CURRENT_LIST_DIR}/../NOTICE" notice)
string(REPLACE "see LICENSE" "see /usr/share/common-licenses/Apache-2.0" copyright "${notice}")
string(APPEND copyright "\nThe texts of the GPL and the LGPL are in /usr/share/common-licenses too.\n")

foreach(component IN LISTS CPACK_COMPONENTS_ALL)
	string(TOUPPER ${component} key)
	set(share "${CPACK_TEMPORARY_DIRECTORY}/${component}${CPACK_PACKAGING_INSTALL_PREFIX}/share")
	file(WRITE "${share}/doc/${CPACK_DEBIAN_${key}_PACKAGE_NAME}/copyright" "${copyright}")

	file(GLOB pages "${share}/man/man1/*.1")
	if(pages)
		execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
	endif()

	# The package's prefix is known, and under /usr only vendor-completions is searched.
	if(EXISTS "${share}/zsh/vendor-completions")
		file(REMOVE_RECURSE "${share}/zsh/site-functions")
	endif()
endforeach()
