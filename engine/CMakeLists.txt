find_package(hwy REQUIRED)

add_floor(engine -O2)
target_link_libraries(layerscope_engine PUBLIC layerscope_model hwy::hwy)
target_precompile_headers(layerscope_engine PRIVATE ${STANDARD_HEADERS})
