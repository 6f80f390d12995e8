if(PLAN_FUZZ)
  add_executable(plan_fuzz fuzz/fuzz.cpp)
  target_link_libraries(plan_fuzz PRIVATE planner)
  target_link_options(plan_fuzz PRIVATE -fsanitize=fuzzer)
  return()
endif()

# NVIDIA's headers, from the wheels that scripts/setup installs or else from a toolkit.
set(wheels $ENV{HOME}/.local/share/plan/nvidia)
set(toolkit $ENV{CUDA_HOME}/include /usr/local/cuda/include)
find_path(CUDNN_INCLUDE cudnn_graph.h HINTS ${wheels}/cudnn/include ${toolkit})
find_path(CUDA_INCLUDE cuda.h HINTS ${wheels}/cuda_runtime/include ${toolkit})
find_path(CUDA_CRT_INCLUDE crt/host_defines.h HINTS ${wheels}/cuda_nvcc/include ${toolkit})
find_package(Catch2 QUIET)
if(NOT (Catch2_FOUND AND CUDNN_INCLUDE AND CUDA_INCLUDE AND CUDA_CRT_INCLUDE))
  message(STATUS "The tests are not built: Catch2 or NVIDIA's headers are missing. scripts/test installs them.")
  return()
endif()
include_directories(SYSTEM ${CUDA_INCLUDE} ${CUDNN_INCLUDE} ${CUDA_CRT_INCLUDE})

file(GLOB test_sources CONFIGURE_DEPENDS */*_test.cpp support/*.cpp)
add_executable(plan_tests ${test_sources})
set_target_properties(plan_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 8)
set_source_files_properties(support/main.cpp engines/abi_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(plan_tests PRIVATE .)
target_compile_options(plan_tests PRIVATE -O0)
target_compile_definitions(plan_tests PRIVATE PLAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(plan_tests PRIVATE planner Catch2::Catch2)
include(Catch)
# A test that asserts nothing fails, unless it says through SKIP_WITHOUT which file it lacks.
catch_discover_tests(plan_tests EXTRA_ARGS --warn NoAssertions PROPERTIES SKIP_REGULAR_EXPRESSION "skipped, since")

# A driver and a cuDNN that plan loads exactly as it does the real ones. One file also plays NVML and cuBLAS.
add_library(stand_in_cuda SHARED stand_in/cuda.cpp)
add_library(stand_in_cudnn SHARED stand_in/cudnn.cpp)
target_link_libraries(stand_in_cudnn PRIVATE stand_in_cuda)
# For a query the simulated card takes the driver's name, and lacks what only a live layer calls. Conda's flags would
# have all of that bound at the start.
target_compile_options(stand_in_cudnn PRIVATE -fplt)
target_link_options(stand_in_cudnn PRIVATE -Wl,-z,lazy)
set(stand_in ${PROJECT_BINARY_DIR}/stand_in)
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${stand_in})
set_target_properties(stand_in_cudnn PROPERTIES OUTPUT_NAME cudnn SOVERSION 9 LIBRARY_OUTPUT_DIRECTORY ${stand_in})
foreach(name libnvidia-ml.so.1 libcublas.so.12 libcublasLt.so.12)
  add_custom_command(TARGET stand_in_cuda POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 ${stand_in}/${name})
endforeach()

add_executable(guarded guard/guarded.cpp)
target_link_libraries(guarded PRIVATE planner)
add_executable(static_worker guard/static_worker.cpp)
set_target_properties(static_worker PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra" LINK_OPTIONS -static)
add_executable(without guard/without.cpp)
