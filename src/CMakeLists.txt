add_library(weft STATIC)
add_library(Weft::weft ALIAS weft)
target_include_directories(weft PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(weft PUBLIC cxx_std_20)
target_link_libraries(weft PUBLIC Kokkos::kokkos)

weft_add_sources(weft
  PLAIN
    weft/checkpoint/checkpoint.cpp
    weft/checkpoint/detail/box_reader.cpp
    weft/checkpoint/detail/formats/index.cpp
    weft/checkpoint/detail/formats/safetensors.cpp
    weft/checkpoint/detail/shard_writer.cpp
    weft/checkpoint/detail/validation.cpp
    weft/checkpoint/series.cpp
    weft/comm/communicator.cpp
    weft/comm/detail/mpi/mpi_session.cpp
    weft/comm/detail/mpi/mpi_transport.cpp
    weft/comm/detail/stop_signals.cpp
    weft/comm/detail/watchdog.cpp
    weft/comm/runtime.cpp
    weft/core/detail/byte_reader.cpp
    weft/core/detail/checksum.cpp
    weft/core/detail/file.cpp
    weft/core/detail/huge_pages.cpp
    weft/core/detail/manifest.cpp
    weft/core/detail/staging.cpp
    weft/core/detail/text_reader.cpp
    weft/core/element_type.cpp
    weft/core/files.cpp
    weft/core/progress.cpp
    weft/core/simd.cpp
    weft/core/version.cpp
    weft/data/detail/existing_pack.cpp
    weft/data/detail/formats/litpkds.cpp
    weft/data/detail/formats/pack_manifest.cpp
    weft/data/detail/formats/vocabulary_file.cpp
    weft/data/detail/packer.cpp
    weft/data/detail/splitter.cpp
    weft/data/detail/text_sources.cpp
    weft/data/detail/word_counter.cpp
    weft/data/pack.cpp
    weft/data/tokenizer.cpp
    weft/data/tokens.cpp
    weft/embedding/detail/row_simd.cpp
    weft/mesh/layout.cpp
    weft/mesh/mesh.cpp
    weft/state/detail/boxes.cpp
  KOKKOS
    weft/comm/detail/exchange.cpp
    weft/comm/detail/kokkos_session.cpp
    weft/data/loader.cpp
    weft/embedding/detail/grouping.cpp
    weft/embedding/detail/routes.cpp
    weft/embedding/detail/row_blocks.cpp
    weft/embedding/detail/row_kernels.cpp
    weft/embedding/detail/transfers.cpp
    weft/embedding/table.cpp
  USES MPI::MPI_CXX Threads::Threads ZLIB::ZLIB weft_utf8proc weft_xxhash)

set_source_files_properties(weft/core/version.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
