# What every target needs in a build with Emscripten.

add_compile_options(-fwasm-exceptions $<$<CONFIG:MinSizeRel>:-Oz>)
add_compile_definitions(_LIBCPP_ENABLE_CXX17_REMOVED_UNARY_BINARY_FUNCTION) # For Boost before 1.81.

# giz_make_es_module(TARGET FOLDER NAME EXPORTS...) links a program with no main as FOLDER/NAME.js and its .wasm. The
# default export makes an instance. Those C functions may wait, so they give promises: call one at a time.
function(giz_make_es_module target folder name)
  list(JOIN ARGN "," waiting)
  list(TRANSFORM ARGN PREPEND _ OUTPUT_VARIABLE symbols)
  list(JOIN symbols "," symbols)
  target_link_options(${target} PRIVATE $<$<CONFIG:MinSizeRel>:-Oz> --no-entry -sEXPORT_ES6 -sJSPI_EXPORTS=${waiting}
    -sEXPORTED_FUNCTIONS=_malloc,_free,${symbols} -sEXPORTED_RUNTIME_METHODS=FS,HEAPU8,UTF8ToString,stringToNewUTF8)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder} OUTPUT_NAME ${name} GIZ_HAS_NO_MAIN ON)
endfunction()
