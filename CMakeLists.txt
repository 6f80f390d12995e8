cmake_minimum_required(VERSION 3.21)
project(plan VERSION 0.2.0 LANGUAGES CXX)

option(PLAN_TESTS "Build the tests, where Catch2 and the CUDA and cuDNN headers are found" ON)
option(PLAN_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(PLAN_LARGE_UNITS "In a unity build, compile several folders as one file" OFF)
option(PLAN_FUZZ "Build the fuzzers (needs Clang)" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(PLAN_SANITIZE OR PLAN_FUZZ)
  # The sanitized tests take longer to compile than to run, and the fuzzer the other way round.
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PLAN_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(--param=ggc-min-heapsize=1048576)  # In KiB. GCC then seldom stops to collect its garbage.
endif()
if(PLAN_FUZZ)
  add_compile_options(-O1 -fsanitize=fuzzer-no-link)
endif()
find_program(CCACHE ccache)
if(CCACHE)
  # With paths relative to the sources, pip's copy of them finds the objects that were built here.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

include(cmake/libraries.cmake)

# A library that plan carries inside itself, and loads into other programs. It shares no C++ runtime with them,
# and is never built with sanitizers, which those programs lack.
function(add_carried_library name folders)
  list(TRANSFORM folders APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${folders})
  add_library(${name} MODULE ${sources})
  target_include_directories(${name} PRIVATE planner)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden
    COMPILE_OPTIONS "-O2;-Wall;-Wextra;-Wno-missing-field-initializers;-U_FORTIFY_SOURCE"
    LINK_OPTIONS "-s;-static-libstdc++;-static-libgcc;-Wl,--exclude-libs,ALL,--gc-sections,-Bsymbolic,-z,defs;${ARGN}")
  target_link_options(${name} PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/carried.map)
endfunction()
# Its name is filled in when it is unpacked.
add_carried_library(simulated_card planner/carried/simulated_card -Wl,-soname,libcublasLt.so.XX)
add_carried_library(file_guard "planner/carried/guard;planner/os/view" -pthread)
set_target_properties(file_guard PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
# Before glibc 2.33, its headers would define stat and the like inline, and the library has its own.
target_compile_definitions(file_guard PRIVATE __NO_INLINE__)

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  models/*.yaml data/* python/gpuplan/importer/*.py python/gpuplan/hook/*.py)
string(REPLACE ";" "," embedded_argument "${embedded}")
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFILES=${embedded_argument}
          -DLIBRARIES=$<TARGET_FILE:simulated_card>,$<TARGET_FILE:file_guard>
          -DOUTPUT=${PROJECT_BINARY_DIR}/embedded.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${embedded} simulated_card file_guard cmake/embed.cmake VERBATIM)

include(cmake/units.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS planner/*.cpp)
list(FILTER sources EXCLUDE REGEX "planner/(cli/main|carried/.*).cpp$")
add_library(planner STATIC ${sources} ${PROJECT_BINARY_DIR}/embedded.cpp)
group_into_units(planner ${sources})
target_include_directories(planner PUBLIC planner)
target_include_directories(planner SYSTEM PRIVATE ${TOML_INCLUDE})
target_compile_definitions(planner PUBLIC NDEBUG PRIVATE PLAN_VERSION="${PROJECT_VERSION}")
target_link_libraries(planner PUBLIC fmt::fmt-header-only
  PRIVATE CLI11::CLI11 Eigen3::Eigen nlohmann_json::nlohmann_json ${yaml_target} ${CMAKE_DL_LIBS})

add_executable(plan planner/cli/main.cpp)
target_link_libraries(plan PRIVATE planner)
if(libraries_are_static AND NOT (PLAN_SANITIZE OR PLAN_FUZZ))
  # Nothing is exported, so NVIDIA's libraries keep their own C++ runtime.
  target_link_options(plan PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
endif()

if(SKBUILD)
  install(TARGETS plan DESTINATION gpuplan/bin)
else()
  include(GNUInstallDirs)
  install(TARGETS plan)
  install(DIRECTORY models configs DESTINATION ${CMAKE_INSTALL_DATADIR}/plan)
endif()

if(PLAN_TESTS AND NOT SKBUILD)
  enable_testing()
  add_subdirectory(tests)
endif()
