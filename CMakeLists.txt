cmake_minimum_required(VERSION 3.22)
project(lastro VERSION 0.2.0 LANGUAGES C)

set(LASTRO_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(LASTRO_LTO "Optimize across modules when linking" ON)
option(LASTRO_TESTS "Build the unit tests" OFF)
option(LASTRO_FUZZ "Build the fuzzers (needs Clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
# With type-based aliasing, GCC 12 miscompiles loops that drain a list reached by CONTAINER_OF.
add_compile_options(-fno-strict-aliasing)
if(LASTRO_SANITIZE)
  # Line numbers are all that a report needs, and they compile sooner.
  add_compile_options(-O1 -g1 -fsanitize=${LASTRO_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LASTRO_SANITIZE})
else()
  add_compile_options(-fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
  add_link_options(LINKER:-z,relro,-z,now)
endif()
if(LASTRO_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_compile_definitions(__SANITIZE_ADDRESS__) # As GCC does.
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
                  inih jansson libcurl libnats libnghttp2 libpq libprotobuf-c libsodium libuv lmdb
                  openssl)
pkg_check_modules(images REQUIRED IMPORTED_TARGET libpng libqrencode)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(UNISTRING_LIBRARY unistring REQUIRED)
include(cmake/llhttp.cmake)
include(cmake/generated.cmake)
include(cmake/sql.cmake)
include(cmake/console.cmake)
include(cmake/tb_client.cmake)

# Everything but main(), so that the tests link the code that ships.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/main\\.c$")
add_library(lastro_core STATIC ${sources})
target_include_directories(lastro_core PUBLIC src)
target_compile_definitions(lastro_core PUBLIC LASTRO_VERSION="${PROJECT_VERSION}")
target_compile_options(lastro_core PUBLIC -Wall -Wextra -Wconversion -Wshadow -Werror)
target_link_libraries(lastro_core PUBLIC PkgConfig::libraries lastro_llhttp lastro_generated
                      PkgConfig::images ${CSV_LIBRARY} ${UNISTRING_LIBRARY}
                      Threads::Threads ${CMAKE_DL_LIBS} m)

add_executable(lastro src/cli/main.c)
target_link_libraries(lastro PRIVATE lastro_core)
if(NOT LASTRO_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  # A call crosses many small modules, so inlining across them pays. Tests link the plain code.
  target_compile_options(lastro_core PRIVATE -flto -ffat-lto-objects)
  target_link_options(lastro PRIVATE $<IF:$<BOOL:${LASTRO_LTO}>,-flto=auto,-fno-lto> -O2
                      -fno-strict-aliasing)
  add_link_options(-fno-lto)
endif()

include(cmake/package.cmake)
include(cmake/tests.cmake)
