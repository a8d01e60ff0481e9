# Builds every .sql file under src/ into the binary, as text that <sql.h> declares:
# src/events/sql/read_log.sql is sql_events_read_log. SQL_MIGRATIONS lists src/db/migrations/.
file(GLOB_RECURSE sql_files CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/src/*.sql)
set(sql_declarations "")
set(sql_definitions "")
set(sql_migrations "")
foreach(file ${sql_files})
  file(RELATIVE_PATH name ${CMAKE_SOURCE_DIR}/src ${file})
  string(REGEX REPLACE "/sql/|/" "_" name sql_${name})
  string(REGEX REPLACE "\\.sql$" "" name ${name})
  string(APPEND sql_declarations "extern const char ${name}[];\n")
  string(APPEND sql_definitions "\".global ${name}\\n${name}: .incbin \\\"${file}\\\"\\n.byte 0\\n\"\n")
  if(name MATCHES "^sql_db_migrations_0*([0-9]+)_(.*)")
    string(APPEND sql_migrations "{${CMAKE_MATCH_1}, \"${CMAKE_MATCH_2}\", ${name}}, ")
  endif()
endforeach()

file(CONFIGURE OUTPUT ${generated}/sql.h CONTENT [[
#pragma once
@sql_declarations@
#define SQL_MIGRATIONS @sql_migrations@
]] @ONLY)
file(CONFIGURE OUTPUT ${generated}/sql.c CONTENT [[
__asm__(".pushsection .rodata\n" @sql_definitions@ ".popsection");
]] @ONLY)
set_source_files_properties(${generated}/sql.c PROPERTIES OBJECT_DEPENDS "${sql_files}"
                            COMPILE_OPTIONS -fno-lto)
target_sources(lastro_generated PRIVATE ${generated}/sql.c)
