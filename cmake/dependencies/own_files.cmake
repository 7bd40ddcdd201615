# Where an installed perfmill finds its command, and the libraries that it preloads.
include(GNUInstallDirs)
set(own_folder ${CMAKE_INSTALL_FULL_LIBDIR}/perfmill)
file(RELATIVE_PATH own_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${own_folder})
file(RELATIVE_PATH bin_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_property(SOURCE src/os/own_library.c APPEND PROPERTY COMPILE_DEFINITIONS
	PM_OWN_FOLDER_FROM_BIN="${own_from_bin}" PM_OWN_FOLDER="${own_folder}"
	PM_BIN_FROM_LIB="${bin_from_lib}" PM_BIN_FOLDER="${CMAKE_INSTALL_FULL_BINDIR}")
