# The flame graph page is kept as ordinary files, which become C strings here.

# Defines pm_flame_page_NAME as the given files of the page, one after the other.
function(perfmill_embed_page name)
	set(hex "")
	foreach(file IN LISTS ARGN)
		set(path ${PROJECT_SOURCE_DIR}/src/format/flamegraph/page/${file})
		set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
		file(READ ${path} part HEX)
		string(APPEND hex ${part})
	endforeach()
	string(REGEX REPLACE "(..)" "0x\\1," bytes ${hex})
	set(source ${PROJECT_BINARY_DIR}/generated/flame_page_${name}.c)
	file(CONFIGURE OUTPUT ${source}
		CONTENT "const unsigned char pm_flame_page_${name}[] = { ${bytes} 0 };\n")
	target_sources(perfmill_static PRIVATE ${source})
endfunction()

perfmill_embed_page(markup page.html)
perfmill_embed_page(style page.css)
perfmill_embed_page(script profile.js tree.js look.js search.js graph.js table.js threads.js
	timeline.js source.js page.js)
