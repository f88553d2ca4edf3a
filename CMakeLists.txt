cmake_minimum_required(VERSION 3.20...4.0)
project(lexigraft LANGUAGES NONE)

option(LEXIGRAFT_WERROR "Treat compiler warnings as errors" OFF)
option(LEXIGRAFT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(LEXIGRAFT_IN_PLACE "Put each module beside its Python package, for work on the kernels" OFF)

# Every algorithm also exists in Python, so a machine that cannot compile still gets a working install.
include(CheckLanguage)
check_language(CXX)
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
endif()
if(NOT Python_FOUND OR NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8
   OR CMAKE_CXX_BYTE_ORDER STREQUAL "BIG_ENDIAN")
  message(WARNING "The kernels need GCC or Clang, the Python headers and a 64-bit little-endian CPU: lexigraft will "
                  "work, in pure Python, and be slow. With Visual Studio, give pip the option -Ccmake.args=-TClangCL.")
  return()
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Fused multiply-add would round differently from Python, and trained scores must be equal on both paths.
set(options -Wall -Wextra -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang|IntelLLVM")
  # The hot loops join tests with & and | so that they do not branch.
  list(APPEND options -Wno-unknown-warning-option -Wno-bitwise-instead-of-logical -Wno-bitwise-conditional-parentheses)
endif()
if(MSVC)  # Clang with the command line of Microsoft's compiler
  list(TRANSFORM options PREPEND "/clang:")
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
elseif(MINGW)  # Python does not look for the compiler's libraries on the path
  add_link_options($<IF:$<CXX_COMPILER_ID:GNU>,-static,-static-libstdc++>)
endif()

# Each folder PACKAGE/native becomes the module PACKAGE._native.
file(GLOB_RECURSE entries RELATIVE "${CMAKE_SOURCE_DIR}" CONFIGURE_DEPENDS core/module.cpp plugins/module.cpp)
foreach(entry IN LISTS entries)
  string(REGEX MATCH "^([a-z]+)/(.*)/native/module.cpp$" _ "${entry}")
  set(package "${CMAKE_MATCH_2}")
  set(folder "${CMAKE_SOURCE_DIR}/${CMAKE_MATCH_1}/${package}")
  string(REPLACE "/" "." target "${package}")
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/native/*.cpp")

  nanobind_add_module(${target} NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}")
  target_include_directories(${target} PRIVATE core/lexigraft/include)
  target_link_libraries(${target} PRIVATE Threads::Threads)
  target_compile_options(${target} PRIVATE ${options})
  if(LEXIGRAFT_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(LEXIGRAFT_SANITIZE)
    target_compile_options(${target} PRIVATE -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=address,undefined)
  endif()
  if(LEXIGRAFT_IN_PLACE)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}")
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION "${package}")
endforeach()
