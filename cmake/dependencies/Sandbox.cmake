# Inside another program, the library starts the perfmill command as its sandbox.
include(GNUInstallDirs)
file(RELATIVE_PATH bin_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_property(SOURCE src/record/look_ahead/spawn.c APPEND PROPERTY COMPILE_DEFINITIONS
	PM_BIN_FROM_LIB="${bin_from_lib}" PM_BIN_FOLDER="${CMAKE_INSTALL_FULL_BINDIR}")
