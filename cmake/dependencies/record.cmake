# Look-ahead runs x86-64 code, so only that architecture needs the decoder.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" PERFMILL_IS_X86_64)
if(PERFMILL_IS_X86_64)
	find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h REQUIRED)
	find_library(ZYDIS_LIBRARY Zydis REQUIRED)
	target_include_directories(perfmill_static SYSTEM PUBLIC ${ZYDIS_INCLUDE_DIR})
	target_link_libraries(perfmill_static PUBLIC ${ZYDIS_LIBRARY})
endif()
