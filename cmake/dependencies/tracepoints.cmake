pkg_check_modules(TRACEEVENT REQUIRED IMPORTED_TARGET libtraceevent>=1.3)
target_link_libraries(perfmill_static PUBLIC PkgConfig::TRACEEVENT)
