# The page, which `./dev run web` serves: embed's encoder, with the browser's downloads in place of libcurl's.
find_library(GIZGPU_utf8proc_LIBRARY utf8proc REQUIRED)
find_library(GIZGPU_onig_LIBRARY onig REQUIRED)

set(folder ${GIZGPU_PROGRAM_DIR}/page)
add_executable(example_web main.cpp snapshot.cpp)
giz_configure_target(example_web ../common/tokenizer)
foreach(name IN ITEMS common/hub/plain_path common/json common/model_files common/pattern common/text common/weights
    embed/bert embed/search embed/sentence_config embed/sentence_encoder)
  target_sources(example_web PRIVATE ../${name}.cpp)
endforeach()
giz_make_es_module(example_web ${folder} search open_device load_model read_text_file rank_lines)
target_link_libraries(example_web PRIVATE
  giz::tensor nlohmann_json::nlohmann_json ${GIZGPU_utf8proc_LIBRARY} ${GIZGPU_onig_LIBRARY})
target_link_options(example_web PRIVATE --js-library=${CMAKE_CURRENT_SOURCE_DIR}/imports.js)
set_property(TARGET example_web APPEND PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/imports.js)

foreach(file IN ITEMS index.html page.css page.js worker.js hub.js)
  configure_file(${file} ${folder}/${file} COPYONLY)
endforeach()
