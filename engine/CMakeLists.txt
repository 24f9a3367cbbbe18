find_package(hwy REQUIRED)
find_package(TBB REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(ICU REQUIRED IMPORTED_TARGET icu-uc icu-i18n)
pkg_check_modules(PICTURES REQUIRED IMPORTED_TARGET GraphicsMagick exiv2)
find_library(SNDFILE_LIBRARY sndfile REQUIRED)
find_library(SOXR_LIBRARY soxr REQUIRED)
# Both are used as headers only.
find_path(GEMMLOWP_HEADERS gemmlowp/fixedpoint/fixedpoint.h REQUIRED)
find_path(KISSFFT_HEADERS kissfft/kissfft.hh REQUIRED)

add_floor(engine -O2)
target_link_libraries(layerscope_engine PUBLIC layerscope_model hwy::hwy PRIVATE TBB::tbb PkgConfig::RE2
                      PkgConfig::ICU PkgConfig::PICTURES ${SNDFILE_LIBRARY} ${SOXR_LIBRARY})
target_include_directories(layerscope_engine SYSTEM PRIVATE ${GEMMLOWP_HEADERS} ${KISSFFT_HEADERS})
target_precompile_headers(layerscope_engine PRIVATE ${STANDARD_HEADERS})
# Under a sanitizer, the unoptimized loops of the vector kernels would be most of the tests' time.
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  set_source_files_properties(kernels/products/tiles.cpp kernels/output_stage.cpp kernels/elementwise/vector_sums.cpp
                              kernels/elementwise/vector_codes.cpp PROPERTIES COMPILE_OPTIONS -O1
                              SKIP_PRECOMPILE_HEADERS ON)
endif()
