# Builds console/ into the binary. <console_files.h> lists each file as X(symbol, "path").
file(GLOB_RECURSE console_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}
     console/*.html console/*.css console/*.js console/*.svg)
set(console_includes "")
set(console_rows "")
foreach(file ${console_files})
  string(MAKE_C_IDENTIFIER ${file} name)
  lastro_embed(${name} ${CMAKE_SOURCE_DIR}/${file})
  string(APPEND console_includes "#include <${name}.h>\n")
  string(APPEND console_rows " X(${name}, \"/${file}\")")
endforeach()

file(CONFIGURE OUTPUT ${generated}/console_files.h CONTENT [[
#pragma once
@console_includes@
#define CONSOLE_FILES(X)@console_rows@
]] @ONLY)
