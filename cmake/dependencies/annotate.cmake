# Disassembles AArch64. Only its header is used here: src/arch/disassembler.c says why.
pkg_check_modules(CAPSTONE REQUIRED capstone>=4)
target_include_directories(perfmill_static SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIRS})
