# Finds the C++ libraries. All are header-only or static where they can be, so that the binary needs only the C library.

# Debian's target for toml++ is a shared library, so only its headers are taken. Ubuntu 22.04 has no package of it.
find_path(TOML_INCLUDE toml++/toml.h)
if(NOT TOML_INCLUDE AND EXISTS /etc/os-release)
  file(STRINGS /etc/os-release is_jammy REGEX "^UBUNTU_CODENAME=jammy$")
  if(is_jammy)
    include(${CMAKE_CURRENT_LIST_DIR}/later_release.cmake)
    unpack_from_later_release(libtomlplusplus-dev jammy noble universe ${PROJECT_BINARY_DIR}/toml)
    find_path(TOML_INCLUDE toml++/toml.h HINTS ${PROJECT_BINARY_DIR}/toml/usr/include)
  endif()
endif()

if(SKBUILD)
  include(${CMAKE_CURRENT_LIST_DIR}/unpack_libraries.cmake)
endif()

# Conda puts its headers before the C library's, and its iconv.h belongs to a library of its own.
if(DEFINED ENV{CONDA_PREFIX})
  string(REPLACE "-isystem $ENV{CONDA_PREFIX}/include" "-idirafter $ENV{CONDA_PREFIX}/include"
         CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS}")
endif()

find_path(TOML_INCLUDE toml++/toml.h)
set(tomlplusplus_FOUND ${TOML_INCLUDE})
foreach(library CLI11 Eigen3 fmt nlohmann_json yaml-cpp)
  find_package(${library} CONFIG QUIET)
endforeach()
foreach(library CLI11 Eigen3 fmt nlohmann_json tomlplusplus yaml-cpp)
  if(NOT ${library}_FOUND)
    message(FATAL_ERROR "${library} is missing. Run scripts/setup, use the conda environment of environment.yml, "
                        "or install your distribution's equivalents of: "
                        "libcli11-dev libeigen3-dev libfmt-dev libtomlplusplus-dev libyaml-cpp-dev nlohmann-json3-dev")
  endif()
endforeach()

# Its target has had a namespace since 0.8.
if(TARGET yaml-cpp::yaml-cpp)
  set(yaml_target yaml-cpp::yaml-cpp)
else()
  set(yaml_target yaml-cpp)
endif()

# Debian's target is the shared library, but the package has the archive beside it.
get_target_property(yaml_location ${yaml_target} LOCATION)
get_filename_component(yaml_folder ${yaml_location} DIRECTORY)
if(EXISTS ${yaml_folder}/libyaml-cpp.a)
  set(libraries_are_static ON)
  get_target_property(yaml_configurations ${yaml_target} IMPORTED_CONFIGURATIONS)
  foreach(configuration IN LISTS yaml_configurations)
    set_target_properties(${yaml_target} PROPERTIES IMPORTED_LOCATION_${configuration} ${yaml_folder}/libyaml-cpp.a)
  endforeach()
endif()
