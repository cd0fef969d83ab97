# Builds for browsers, with the Emscripten that is on the PATH.
# CMAKE_FIND_ROOT_PATH names the folders that hold the libraries for it.
execute_process(COMMAND em-config EMSCRIPTEN_ROOT
  OUTPUT_VARIABLE emscripten_root OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
include(${emscripten_root}/cmake/Modules/Platform/Emscripten.cmake)
