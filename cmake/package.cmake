# What `cmake --install` copies, and the Debian package that `cpack` makes of it.
set(documents share/doc/lastro)

# lastro loads the client library from beside its real path, so bin/ holds a link.
install(TARGETS lastro DESTINATION lib/lastro)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/link)
file(CREATE_LINK ../lib/lastro/lastro ${CMAKE_BINARY_DIR}/link/lastro SYMBOLIC)
install(FILES ${CMAKE_BINARY_DIR}/link/lastro DESTINATION bin)

# The client library has the same licence as lastro. Its wheel names it, and holds no copy.
install(FILES ${CMAKE_BINARY_DIR}/libtb_client.so DESTINATION lib/lastro)
install(FILES LICENSE DESTINATION lib/lastro RENAME libtb_client.LICENSE)
if(NOT llhttp_FOUND)
  install(FILES /usr/share/doc/node-llhttp/copyright DESTINATION ${documents}
          RENAME llhttp.LICENSE OPTIONAL)
endif()

install(FILES CHANGELOG.md LICENSE NOTICE README.md DESTINATION ${documents})
install(DIRECTORY deploy docs examples proto DESTINATION ${documents}
        PATTERN __pycache__ EXCLUDE)

# The man page, the annotated settings and the units are written at install time, from the binary's
# own help and for the prefix given then.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
string(CONFIGURE [[
  execute_process(
    COMMAND "@Python3_EXECUTABLE@" -B "@CMAKE_SOURCE_DIR@/tools/manual/installed_files.py"
            "$<TARGET_FILE:lastro>" "${CMAKE_INSTALL_PREFIX}"
    OUTPUT_VARIABLE written OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" written "${written}")
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${written})
]] write_installed_files @ONLY)
install(CODE "${write_installed_files}")

set(debian ${CMAKE_SOURCE_DIR}/packaging/debian)
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The lastro project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "money path for payments on TigerBeetle")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A gateway in front of a TigerBeetle cluster or an embedded ledger, and on top
of it wallets, payments and their events, kept in PostgreSQL.")
set(CPACK_PRE_BUILD_SCRIPTS ${debian}/stage.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates, init-system-helpers, procps")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "nats-server, postgresql")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${debian}/conffiles ${debian}/postinst ${debian}/postrm
    ${debian}/prerm)
include(CPack)
