# lastro_generated: protobuf-c code for everything in proto/.
find_program(PROTOC protoc REQUIRED)
set(proto_root ${CMAKE_SOURCE_DIR}/proto)
set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

file(GLOB_RECURSE protos CONFIGURE_DEPENDS ${proto_root}/*.proto)
string(REPLACE ${proto_root} ${generated} proto_stems "${protos}")
list(TRANSFORM proto_stems REPLACE "\\.proto$" ".pb-c.c" OUTPUT_VARIABLE proto_sources)
list(TRANSFORM proto_stems REPLACE "\\.proto$" ".pb-c.h" OUTPUT_VARIABLE proto_headers)
add_custom_command(
  OUTPUT ${proto_sources} ${proto_headers}
  COMMAND ${PROTOC} -I${proto_root} --c_out=${generated} ${protos}
  DEPENDS ${protos})

add_library(lastro_generated STATIC ${proto_sources})
target_include_directories(lastro_generated SYSTEM PUBLIC ${generated})
target_link_libraries(lastro_generated PUBLIC PkgConfig::libraries)
