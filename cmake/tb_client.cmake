# Puts TigerBeetle's client library beside the binary, taken from its makers' Python wheel.
set(TB_CLIENT_WHEELS ${CMAKE_BINARY_DIR}/wheel CACHE PATH "Where the wheel is kept, or downloaded to")
set(tb_client_requirement ${CMAKE_CURRENT_LIST_DIR}/tb_client.txt)
file(STRINGS ${tb_client_requirement} tb_client_release REGEX "^tigerbeetle==")
string(REGEX MATCH "[0-9.]+" tb_client_release "${tb_client_release}")
set(wheel ${TB_CLIENT_WHEELS}/tigerbeetle-${tb_client_release}-py3-none-any.whl)

if(NOT EXISTS ${wheel})
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python3_EXECUTABLE} -m pip download --quiet --disable-pip-version-check --no-deps
            --require-hashes -r ${tb_client_requirement} -d ${TB_CLIENT_WHEELS}
    COMMAND_ERROR_IS_FATAL ANY)
endif()

set(member tigerbeetle/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu.2.27/libtb_client.so)
file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${CMAKE_BINARY_DIR}/wheel PATTERNS ${member})
configure_file(${CMAKE_BINARY_DIR}/wheel/${member} ${CMAKE_BINARY_DIR}/libtb_client.so COPYONLY)
