cmake_minimum_required(VERSION 3.18)
project(onlinetrace LANGUAGES C)

find_package(Python REQUIRED COMPONENTS Interpreter)
include(CheckIPOSupported)
check_ipo_supported(RESULT link_time_optimisation)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra)

# A newer compiler's new warning must not stop a user's installation.
option(ONLINETRACE_STRICT "Treat warnings as errors" OFF)
if(ONLINETRACE_STRICT)
  add_compile_options(-Werror)
endif()

file(GLOB run_sources CONFIGURE_DEPENDS launcher/run/*.c)
add_executable(onlinetrace-run ${run_sources})

add_custom_command(
  OUTPUT layout.h calls.h wrappers.c
  COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/launcher/recorder/generate.py ${PROJECT_BINARY_DIR}
  DEPENDS launcher/recorder/generate.py launcher/recorder/calls.txt
          onlinetrace/records.py onlinetrace/buffers/counters.py)

# The recorder is loaded into other people's programs: it needs only the C library, and exports only its wrappers.
file(GLOB recorder_sources CONFIGURE_DEPENDS launcher/recorder/*.c)
add_library(onlinetrace MODULE ${recorder_sources} layout.h calls.h wrappers.c)
target_include_directories(onlinetrace PRIVATE ${PROJECT_BINARY_DIR})
target_compile_definitions(onlinetrace PRIVATE _GNU_SOURCE)
# Vectorised copies of freshly written fields stall the processor.
target_compile_options(onlinetrace PRIVATE -iquote ${PROJECT_SOURCE_DIR}/launcher/recorder -fno-tree-vectorize)
target_link_options(onlinetrace PRIVATE -pthread -static-libgcc LINKER:-z,now,-z,defs,-z,nodelete,--exclude-libs,ALL)
set_target_properties(onlinetrace PROPERTIES
  C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION ${link_time_optimisation})

if(SKBUILD)
  install(TARGETS onlinetrace-run DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS onlinetrace DESTINATION onlinetrace)
endif()
