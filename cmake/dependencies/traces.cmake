# The decoders of Intel PT and CoreSight. Only their headers are used here: src/base/late_library.h
# says why. Either may be missing, as libipt is packaged for x86 alone.
function(perfmill_trace_decoder folder header definition package)
	find_path(${definition}_INCLUDE_DIR ${header})
	if(NOT ${definition}_INCLUDE_DIR)
		message(STATUS "Building without ${package}, so without src/trace/${folder}")
		return()
	endif()
	file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/trace/${folder}/*.c)
	target_sources(perfmill_static PRIVATE ${sources})
	target_include_directories(perfmill_static SYSTEM PRIVATE ${${definition}_INCLUDE_DIR})
	set_property(SOURCE src/trace/decoders.c APPEND PROPERTY COMPILE_DEFINITIONS PM_HAVE_${definition})
endfunction()

perfmill_trace_decoder(pt intel-pt.h LIBIPT libipt)
perfmill_trace_decoder(coresight opencsd/c_api/opencsd_c_api.h OPENCSD OpenCSD)
