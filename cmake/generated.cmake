# lastro_generated: protobuf-c code for everything in proto/, and the files built into the binary.
find_program(PROTOC protoc REQUIRED)
set(proto_root ${CMAKE_SOURCE_DIR}/proto)
set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

file(GLOB_RECURSE protos CONFIGURE_DEPENDS ${proto_root}/*.proto)
string(REPLACE ${proto_root} ${generated} proto_stems "${protos}")
list(TRANSFORM proto_stems REPLACE "\\.proto$" ".pb-c.c" OUTPUT_VARIABLE proto_sources)
list(TRANSFORM proto_stems REPLACE "\\.proto$" ".pb-c.h" OUTPUT_VARIABLE proto_headers)
set(descriptors ${generated}/descriptors.pb)
add_custom_command(
  OUTPUT ${proto_sources} ${proto_headers} ${descriptors}
  COMMAND ${PROTOC} -I${proto_root} --c_out=${generated} --descriptor_set_out=${descriptors}
          ${protos}
  DEPENDS ${protos})

add_library(lastro_generated STATIC ${proto_sources})
target_include_directories(lastro_generated SYSTEM PUBLIC ${generated})
target_link_libraries(lastro_generated PUBLIC PkgConfig::libraries)

# Puts a file's bytes between the symbols NAME and NAME_end, which NAME.h declares.
function(lastro_embed name file)
  file(CONFIGURE OUTPUT ${generated}/${name}.h CONTENT [[
#pragma once
extern const unsigned char @name@[], @name@_end[];
]] @ONLY)
  file(CONFIGURE OUTPUT ${generated}/${name}.c CONTENT [[
__asm__(".pushsection .rodata\n"
        ".global @name@, @name@_end\n"
        "@name@: .incbin \"@file@\"\n"
        "@name@_end:\n"
        ".popsection");
]] @ONLY)
  set_source_files_properties(${generated}/${name}.c PROPERTIES OBJECT_DEPENDS ${file}
                              COMPILE_OPTIONS -fno-lto)
  target_sources(lastro_generated PRIVATE ${generated}/${name}.c)
endfunction()

lastro_embed(proto_descriptors ${descriptors})

# The OpenAPI document is served as the merge of its parts, each of which lies beside its routes.
file(GLOB_RECURSE openapi_parts CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/src/api/http/*.openapi.json)
list(PREPEND openapi_parts ${CMAKE_SOURCE_DIR}/src/api/http/openapi.json)
add_custom_command(OUTPUT ${generated}/openapi.parts DEPENDS ${openapi_parts}
                   COMMAND ${CMAKE_COMMAND} -E cat ${openapi_parts} > ${generated}/openapi.parts)
lastro_embed(openapi_document ${generated}/openapi.parts)
