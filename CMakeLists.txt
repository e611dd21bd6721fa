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

option(ONLINETRACE_SANITIZE "Build the recorder with AddressSanitizer and UBSan, for its tests" OFF)

file(GLOB run_sources CONFIGURE_DEPENDS launcher/run/*.c)
add_executable(onlinetrace-run ${run_sources})

add_custom_command(
  OUTPUT layout.h calls.h wrappers.c
  COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/launcher/recorder/generate.py ${PROJECT_BINARY_DIR}
  DEPENDS launcher/recorder/generate.py onlinetrace/model/calls.txt onlinetrace/model/calls.py
          onlinetrace/model/records.py onlinetrace/model/sample_records.py onlinetrace/sources/live/counters.py)

# The recorder is loaded into other people's programs: it needs only the C library, and exports only its wrappers.
file(GLOB_RECURSE recorder_sources CONFIGURE_DEPENDS launcher/recorder/*.c)
# Constructors run in the order of linking, which must not change when a file moves to another folder.
list(SORT recorder_sources COMPARE FILE_BASENAME)
add_library(onlinetrace MODULE ${recorder_sources} layout.h calls.h wrappers.c)
target_include_directories(onlinetrace PRIVATE ${PROJECT_BINARY_DIR})
target_compile_definitions(onlinetrace PRIVATE _GNU_SOURCE)
# Vectorised copies of freshly written fields stall the processor.
target_compile_options(onlinetrace PRIVATE -iquote ${PROJECT_SOURCE_DIR}/launcher/recorder -fno-tree-vectorize)
# These wrappers have the C library's names but not its types, which link-time optimisation would compare.
set_source_files_properties(launcher/recorder/io/posix.c launcher/recorder/lifecycle/signals.c
  PROPERTIES COMPILE_OPTIONS -fno-lto)
# These name symbols in assembly, which it would not see.
set_source_files_properties(launcher/recorder/openmp/gomp.c launcher/recorder/loader.c launcher/recorder/sampling/interrupts.c
  PROPERTIES COMPILE_OPTIONS -fno-lto)
set_source_files_properties(
  launcher/recorder/torch/exceptions.c launcher/recorder/torch/gloo.c launcher/recorder/torch/training.c
  PROPERTIES COMPILE_OPTIONS "-fexceptions;-fno-lto")
target_link_options(onlinetrace PRIVATE LINKER:--wrap=__gcc_personality_v0,--wrap=_Unwind_Resume)
target_link_options(onlinetrace PRIVATE -pthread -static-libgcc LINKER:-z,now,-z,defs,-z,nodelete,--exclude-libs,ALL)
target_link_options(onlinetrace PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/launcher/recorder/versions.map)
if(ONLINETRACE_SANITIZE)
  target_compile_options(onlinetrace PRIVATE -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_options(onlinetrace PRIVATE -fsanitize=address,undefined)
  set(link_time_optimisation OFF)
else()
  # It runs on the application's stacks, which may be small.
  target_compile_options(onlinetrace PRIVATE -Wframe-larger-than=1024)
endif()
target_link_libraries(onlinetrace PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(onlinetrace PROPERTIES
  C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION ${link_time_optimisation})

# For Python's ctypes, and never in an application.
file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(arrayloops MODULE ${native_sources})
target_compile_options(arrayloops PRIVATE -O3)

if(SKBUILD)
  # -P keeps the script's neighbours, such as profile.py, from hiding standard modules.
  add_custom_command(
    OUTPUT plotly.packed plotly.LICENSE.txt
    COMMAND Python::Interpreter -P ${PROJECT_SOURCE_DIR}/onlinetrace/report/pack_plotly.py ${PROJECT_BINARY_DIR}
    DEPENDS onlinetrace/report/pack_plotly.py)
  add_custom_target(plotly ALL DEPENDS plotly.packed)

  install(FILES ${PROJECT_BINARY_DIR}/plotly.packed ${PROJECT_BINARY_DIR}/plotly.LICENSE.txt DESTINATION onlinetrace)
  install(TARGETS onlinetrace-run DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS onlinetrace arrayloops DESTINATION onlinetrace)
endif()
