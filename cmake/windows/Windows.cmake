# What every target needs on Windows.

add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN _WIN32_WINNT=0x0A00 _CRT_SECURE_NO_WARNINGS)

# Our own programs have UTF-8 for their arguments, variables and console, and may use long paths.
add_library(giz_windows_program OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/utf8_console.cpp)
if(MINGW)
  enable_language(RC)
  target_sources(giz_windows_program PRIVATE ${CMAKE_CURRENT_LIST_DIR}/program.rc)
  target_include_directories(giz_windows_program PRIVATE ${CMAKE_CURRENT_LIST_DIR})
else()
  target_sources(giz_windows_program INTERFACE ${CMAKE_CURRENT_LIST_DIR}/program.manifest)
endif()

# mingw-w64 has math functions of its own, of which fma rounds wrongly. This import library stands before them on the
# link line, and gives those of Windows' own C runtime. log2 stays mingw-w64's, since Wine's is wrong at zero.
function(giz_link_system_math target)
  set(functions
    acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor fma fmod
    log log10 log1p nearbyint pow round sin sinh sqrt tan tanh trunc)
  list(TRANSFORM functions REPLACE ".+" "\\0\n\\0f\n")
  string(JOIN "" exports ${functions})
  set(name libgiz_system_math.a)
  set(library ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(CONFIGURE OUTPUT ${library}.def CONTENT "LIBRARY api-ms-win-crt-math-l1-1-0.dll\nEXPORTS\n${exports}")
  if(${library}.def IS_NEWER_THAN ${library})
    execute_process(COMMAND ${CMAKE_DLLTOOL} -d ${name}.def -l ${name}
      WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)
  endif()
  target_link_libraries(${target} PUBLIC
    $<BUILD_INTERFACE:${library}> $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/${name}>)
  if(GIZGPU_INSTALL)
    install(FILES ${library} TYPE LIB)
  endif()
endfunction()
