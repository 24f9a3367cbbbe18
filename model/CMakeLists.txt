pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)

add_floor(model -O2)
target_link_libraries(layerscope_model PUBLIC fmt::fmt tl::expected nlohmann_json::nlohmann_json Threads::Threads
                      PRIVATE PkgConfig::ZIP)
target_precompile_headers(layerscope_model PRIVATE ${STANDARD_HEADERS})
