pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)

# The targets' profiles and the scripts are built in as string literals, since this library has no Qt.
set(folder ${PROJECT_SOURCE_DIR}/resources)
file(GLOB_RECURSE texts CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/targets/*.json ${folder}/*.py ${folder}/*.h)
foreach(path IN LISTS texts)
  file(READ ${folder}/${path} text)
  string(APPEND entries "{\"${path}\", R\"built_in(${text})built_in\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${path})
endforeach()
file(CONFIGURE OUTPUT built_in_texts.inc CONTENT "@entries@" @ONLY)

add_floor(session -O1)
target_link_libraries(layerscope_session PUBLIC layerscope_engine PRIVATE PkgConfig::NETTLE)
target_include_directories(layerscope_session SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_precompile_headers(layerscope_session PRIVATE ${STANDARD_HEADERS})
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS LAYERSCOPE_VERSION="${PROJECT_VERSION}"
                            SKIP_PRECOMPILE_HEADERS ON)
