# Half of a source's time goes to the standard headers, and much of the rest to templates that its neighbours need too.

# giz_add_precompiled(TARGET HEADERS...) precompiles headers for the targets that share TARGET's flags.
function(giz_add_precompiled target)
  set(source ${PROJECT_BINARY_DIR}/precompiled/empty.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${source})
  giz_configure_target(${target})
  target_precompile_headers(${target} PRIVATE <cmake/precompiled.hpp> ${ARGN})
endfunction()

# Compiles a folder as one unit. A large one is cut into even batches, so that a change to one source is soon built.
function(giz_batch_sources folder)
  set(most_in_batch 10)
  file(GLOB sources ${folder}/*.cpp)
  list(LENGTH sources count)
  math(EXPR batches "(${count} + ${most_in_batch} - 1) / ${most_in_batch}")
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${folder})
  string(MAKE_C_IDENTIFIER ${name} name)
  set(index 0)
  foreach(source IN LISTS sources)
    math(EXPR batch "${index} * ${batches} / ${count}")
    math(EXPR index "${index} + 1")
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${name}_${batch})
  endforeach()
endfunction()

# For the sources, by pattern, that are variants of one thing and so use the same private names.
function(giz_compile_apart)
  file(GLOB sources ${ARGN})
  set_property(SOURCE ${sources} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# For the folders of a target's src/ that write kernels, or run once. They build in half the time.
function(giz_optimize_barely target)
  foreach(folder IN LISTS ARGN)
    cmake_path(SET pattern NORMALIZE src/${folder}/*.cpp)
    file(GLOB sources ${pattern})
    foreach(source IN LISTS sources)
      # An option on the source itself would take it out of its batch.
      get_property(batch SOURCE ${source} PROPERTY UNITY_GROUP)
      set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${batch}_cxx.cxx
        PROPERTY COMPILE_OPTIONS $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-Og>)
    endforeach()
  endforeach()
endfunction()

# For a target that mostly writes kernels or their text, once each. It builds in three quarters of the time.
function(giz_optimize_lightly target)
  target_compile_options(${target} PRIVATE $<$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${MSVC}>>>:-O1>)
endfunction()

# For a target with few hot loops. -O3 takes a fifth longer, and only its vectors are worth having.
function(giz_optimize_moderately target)
  target_compile_options(${target} PRIVATE "$<$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${MSVC}>>>:-O2;-ftree-vectorize>")
endfunction()
