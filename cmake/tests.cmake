# tests/AREA/NAME_test.c is a cmocka program and tests/AREA/NAME_fuzz.c a libFuzzer one. Other C
# files under tests/ are support code that both may use.
if(NOT LASTRO_TESTS AND NOT LASTRO_FUZZ)
  return()
endif()

enable_testing()
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*.c)

set(support ${test_sources})
list(FILTER support EXCLUDE REGEX "_(test|fuzz|preload)\\.c$")
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC tests)
target_link_libraries(test_support PUBLIC lastro_core PkgConfig::cmocka)

# What pytest runs or preloads.
add_custom_target(black_box DEPENDS lastro)
if(LASTRO_TESTS)
  add_dependencies(black_box ledger_embedded_differential_test)
endif()

foreach(source ${test_sources})
  file(RELATIVE_PATH name ${CMAKE_SOURCE_DIR}/tests ${source})
  string(REGEX REPLACE "\\.c$" "" stem ${name})
  string(REPLACE "/" "_" name ${stem})
  if(LASTRO_SANITIZE STREQUAL thread AND name MATCHES "^gateway_")
    continue() # These simulate their world on one thread, where there is no race to find.
  elseif(LASTRO_TESTS AND name MATCHES "_test$")
    add_executable(${name} ${source})
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
  elseif(LASTRO_FUZZ AND name MATCHES "_fuzz$")
    # A short, seeded run. Seeds are in the folder tests/AREA/NAME_fuzz/, if there is one.
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    file(GLOB seeds ${CMAKE_SOURCE_DIR}/tests/${stem})
    file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/corpus/${name})
    add_test(NAME ${name} COMMAND ${name} -seed=1 -max_total_time=4 corpus/${name} ${seeds})
  elseif(LASTRO_TESTS AND name MATCHES "_preload$")
    # For LD_PRELOAD, to inject faults under the binary.
    add_library(${name} MODULE ${source})
    set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY tests)
    add_dependencies(black_box ${name})
    continue()
  else()
    continue()
  endif()
  target_link_libraries(${name} PRIVATE test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
endforeach()
