# Commands, drop-ins, input kinds and output formats are tables with one file for each row.

# The names of the C files in a folder, without their ending.
function(perfmill_names out folder)
	file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.c)
	list(TRANSFORM files REPLACE "^.*/([^/]*)\\.c$" "\\1")
	set(${out} ${files} PARENT_SCOPE)
endfunction()

# Writes the source of an array that points at PREFIX + NAME for each FOLDER/NAME.c.
function(perfmill_table out table type prefix header folder)
	perfmill_names(names ${folder})
	set(declarations "")
	set(rows "")
	foreach(name IN LISTS names)
		string(APPEND declarations "extern const ${type} ${prefix}${name};\n")
		string(APPEND rows "\t&${prefix}${name},\n")
	endforeach()
	set(path ${PROJECT_BINARY_DIR}/generated/${table}.c)
	file(CONFIGURE OUTPUT ${path} CONTENT
		"#include \"${header}\"\n\n${declarations}\nconst ${type} *const ${table}[] = {\n${rows}\tNULL,\n};\n")
	set(${out} ${path} PARENT_SCOPE)
endfunction()
