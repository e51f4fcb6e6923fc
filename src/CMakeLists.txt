if(weft_is_shared)
  add_library(weft SHARED)
  # The binary interface is not kept from release to release.
  set_target_properties(weft PROPERTIES SOVERSION ${PROJECT_VERSION} INSTALL_RPATH_USE_LINK_PATH ON)
else()
  add_library(weft STATIC)
endif()
add_library(Weft::weft ALIAS weft)
target_include_directories(weft PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(weft PUBLIC cxx_std_20)
target_link_libraries(weft PUBLIC Kokkos::kokkos MPI::MPI_CXX)

# Weft, and the flags that a program's own kernels need to give the same bits in every build.
add_library(weft_reproducible INTERFACE)
add_library(Weft::reproducible ALIAS weft_reproducible)
set_target_properties(weft_reproducible PROPERTIES EXPORT_NAME reproducible)
target_link_libraries(weft_reproducible INTERFACE weft)
target_compile_options(weft_reproducible INTERFACE
  "$<$<COMPILE_LANGUAGE:C,CXX>:${weft_host_float_flags}>"
  "$<$<COMPILE_LANGUAGE:CXX>:${weft_kokkos_float_flags}>"
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--fmad=false;-Xcompiler=-ffp-contract=off>")
# Linking with -ffast-math would make the whole process flush denormals to zero.
target_link_options(weft_reproducible INTERFACE
  $<HOST_LINK:-fno-fast-math> $<HOST_LINK:-fno-unsafe-math-optimizations>)

weft_add_sources(weft
  PLAIN
    weft/checkpoint/detail/conversion/conversion.cpp
    weft/checkpoint/detail/conversion/part_reader.cpp
    weft/checkpoint/detail/foreign/crc_audit.cpp
    weft/checkpoint/detail/foreign/foreign_reader.cpp
    weft/checkpoint/detail/formats/index.cpp
    weft/checkpoint/detail/loading/load_planner.cpp
    weft/checkpoint/detail/loading/loading.cpp
    weft/checkpoint/detail/loading/read_task.cpp
    weft/checkpoint/detail/loading/shared_reads.cpp
    weft/checkpoint/detail/loading/unpacker.cpp
    weft/checkpoint/detail/python/pickle.cpp
    weft/checkpoint/detail/python/pickle_limits.cpp
    weft/checkpoint/detail/python/values.cpp
    weft/checkpoint/detail/reading/chain_reader.cpp
    weft/checkpoint/detail/reading/shard_reader.cpp
    weft/checkpoint/detail/saving/file_plan.cpp
    weft/checkpoint/detail/saving/save_plan.cpp
    weft/checkpoint/detail/saving/shard_file.cpp
    weft/checkpoint/detail/saving/shard_writer.cpp
    weft/checkpoint/detail/tiers/stripe_transfers.cpp
    weft/checkpoint/diff.cpp
    weft/comm/communicator.cpp
    weft/comm/detail/calls/call.cpp
    weft/comm/detail/calls/checking.cpp
    weft/comm/detail/group.cpp
    weft/comm/detail/mpi/mpi_reductions.cpp
    weft/comm/detail/mpi/mpi_transport.cpp
    weft/comm/detail/patterns/heartbeat.cpp
    weft/comm/detail/patterns/node_map.cpp
    weft/comm/detail/patterns/sparse_all_to_all.cpp
    weft/comm/request.cpp
    weft/core/detail/encoding/checksum.cpp
    weft/core/detail/io/file.cpp
    weft/core/detail/io/file_writer.cpp
    weft/core/detail/io/input/byte_reader.cpp
    weft/core/detail/io/input/decompressor.cpp
    weft/core/detail/io/input/text_reader.cpp
    weft/core/detail/io/mapping.cpp
    weft/core/detail/memory/convert.cpp
    weft/core/detail/memory/huge_pages.cpp
    weft/core/detail/memory/streaming_copy.cpp
    weft/core/element_type.cpp
    weft/core/simd.cpp
    weft/data/bpe.cpp
    weft/data/detail/formats/vocabulary_file.cpp
    weft/data/detail/order/mixer.cpp
    weft/data/detail/order/permutation.cpp
    weft/data/detail/order/plan.cpp
    weft/data/detail/order/python_random.cpp
    weft/data/detail/order/sample_reader.cpp
    weft/data/detail/order/schedule.cpp
    weft/data/detail/order/staged_mixer.cpp
    weft/data/detail/packing/best_fit.cpp
    weft/data/detail/packing/chunks.cpp
    weft/data/detail/packing/draft/draft.cpp
    weft/data/detail/packing/draft/encoding.cpp
    weft/data/detail/packing/draft/word_ids.cpp
    weft/data/detail/packing/id_sum_simd.cpp
    weft/data/detail/packing/inputs/parquet_shares.cpp
    weft/data/detail/packing/inputs/text_shares.cpp
    weft/data/detail/packing/inputs/token_shares.cpp
    weft/data/detail/packing/text_source.cpp
    weft/data/detail/packing/token_source.cpp
    weft/data/detail/reading/lexicon.cpp
    weft/data/detail/reading/mapped_tokens.cpp
    weft/data/detail/reading/prefetcher.cpp
    weft/data/detail/reading/verification.cpp
    weft/data/detail/reading/widen.cpp
    weft/data/detail/records/packing/list_text.cpp
    weft/data/detail/records/packing/number_text.cpp
    weft/data/detail/records/packing/record_builder.cpp
    weft/data/detail/records/packing/record_sort.cpp
    weft/data/detail/records/packing/table_share.cpp
    weft/data/detail/records/serving/record_order.cpp
    weft/data/detail/records/serving/record_schedule.cpp
    weft/data/detail/text/delimited.cpp
    weft/data/detail/text/documents.cpp
    weft/data/detail/text/json/json_lines.cpp
    weft/data/detail/text/json/json_strings_simd.cpp
    weft/data/detail/text/splitter.cpp
    weft/data/detail/text/text_share.cpp
    weft/data/detail/text/utf8_sanitizer.cpp
    weft/data/detail/text/word_numbers.cpp
    weft/data/detail/tokenizers/cache/look_up_simd.cpp
    weft/data/detail/tokenizers/cache/piece_cache.cpp
    weft/data/detail/tokenizers/encoder.cpp
    weft/data/detail/tokenizers/models/bpe.cpp
    weft/data/detail/tokenizers/models/merges.cpp
    weft/data/detail/tokenizers/models/merges_simd.cpp
    weft/data/detail/tokenizers/models/unigram.cpp
    weft/data/detail/tokenizers/models/vocabulary.cpp
    weft/data/detail/tokenizers/models/word_piece.cpp
    weft/data/detail/tokenizers/patterns/regex.cpp
    weft/data/detail/tokenizers/patterns/scanner.cpp
    weft/data/detail/tokenizers/patterns/scanner_simd.cpp
    weft/data/detail/tokenizers/patterns/unicode.cpp
    weft/data/detail/tokenizers/stages/added_tokens.cpp
    weft/data/detail/tokenizers/stages/matchers.cpp
    weft/data/detail/tokenizers/stages/normalizers.cpp
    weft/data/detail/tokenizers/stages/pre_tokenizers.cpp
    weft/data/detail/tokenizers/stages/precompiled.cpp
    weft/data/detail/training/training_writer.cpp
    weft/data/detail/walks/edge_list.cpp
    weft/data/detail/walks/graph.cpp
    weft/data/detail/walks/node_names.cpp
    weft/data/detail/walks/walk_source.cpp
    weft/data/detail/walks/walker.cpp
    weft/data/litgpt.cpp
    weft/data/litgpt_builder.cpp
    weft/data/samples.cpp
    weft/data/tokens.cpp
    weft/dense/detail/tree_plan.cpp
    weft/embedding/detail/lookup/lookups_simd.cpp
    weft/numeric/detail/dense/operations_simd.cpp
    weft/numeric/detail/exact/terms_simd.cpp
    weft/numeric/detail/sparse/running_sums_simd.cpp
    weft/numeric/detail/sparse/sums_simd.cpp
    weft/numeric/exact_sum.cpp
    weft/reshard/detail/box_tree.cpp
    weft/reshard/detail/flat_state.cpp
    weft/reshard/detail/items.cpp
    weft/reshard/detail/matching.cpp
    weft/reshard/detail/moving/aliasing.cpp
    weft/reshard/detail/moving/move_plan.cpp
    weft/reshard/detail/planners.cpp
    weft/reshard/detail/replicas.cpp
    weft/reshard/detail/tensor_facts.cpp
    weft/reshard/detail/transfers.cpp
    weft/reshard/reshard.cpp
    weft/state/detail/boxes.cpp
    weft/state/detail/strided.cpp
    weft/state/sharded_tensor.cpp
    weft/state/state.cpp
    weft/state/tensor_data.cpp
  COLD
    weft/checkpoint/convert.cpp
    weft/checkpoint/detail/conversion/dcp_target.cpp
    weft/checkpoint/detail/conversion/finished_steps.cpp
    weft/checkpoint/detail/conversion/folders.cpp
    weft/checkpoint/detail/conversion/hf_target.cpp
    weft/checkpoint/detail/conversion/selection.cpp
    weft/checkpoint/detail/conversion/share.cpp
    weft/checkpoint/detail/conversion/weft_target.cpp
    weft/checkpoint/detail/foreign/address.cpp
    weft/checkpoint/detail/foreign/dcp.cpp
    weft/checkpoint/detail/foreign/detection.cpp
    weft/checkpoint/detail/foreign/listing.cpp
    weft/checkpoint/detail/foreign/safetensors_file.cpp
    weft/checkpoint/detail/foreign/torch_file.cpp
    weft/checkpoint/detail/formats/manifest.cpp
    weft/checkpoint/detail/formats/safetensors.cpp
    weft/checkpoint/detail/loading/cast_losses.cpp
    weft/checkpoint/detail/loading/load_state.cpp
    weft/checkpoint/detail/loading/strictness.cpp
    weft/checkpoint/detail/python/pickler.cpp
    weft/checkpoint/detail/python/torch_archive.cpp
    weft/checkpoint/detail/python/zip.cpp
    weft/checkpoint/detail/reading/chain.cpp
    weft/checkpoint/detail/reading/open_checkpoint.cpp
    weft/checkpoint/detail/reading/whole_file.cpp
    weft/checkpoint/detail/saving/draft.cpp
    weft/checkpoint/detail/saving/folder_writer.cpp
    weft/checkpoint/detail/series/increments.cpp
    weft/checkpoint/detail/series/restoring.cpp
    weft/checkpoint/detail/series/retention.cpp
    weft/checkpoint/detail/series/series_folder.cpp
    weft/checkpoint/detail/tiers/chunk_sender.cpp
    weft/checkpoint/detail/tiers/flusher.cpp
    weft/checkpoint/detail/tiers/history.cpp
    weft/checkpoint/detail/tiers/holdings.cpp
    weft/checkpoint/detail/tiers/inventory.cpp
    weft/checkpoint/detail/tiers/local_checkpoint.cpp
    weft/checkpoint/detail/tiers/local_tier.cpp
    weft/checkpoint/detail/tiers/local_writer.cpp
    weft/checkpoint/detail/tiers/stores.cpp
    weft/checkpoint/python_value.cpp
    weft/checkpoint/reader.cpp
    weft/checkpoint/series.cpp
    weft/checkpoint/writer.cpp
    weft/comm/detail/mpi/mpi_session.cpp
    weft/comm/detail/patterns/node_memory.cpp
    weft/comm/detail/patterns/resumable_job.cpp
    weft/comm/detail/patterns/set_union.cpp
    weft/comm/detail/settings/group_plan.cpp
    weft/comm/detail/settings/selection.cpp
    weft/comm/detail/settings/settings_file.cpp
    weft/comm/detail/settings/tuning.cpp
    weft/comm/detail/startup/environment.cpp
    weft/comm/detail/startup/launcher.cpp
    weft/comm/detail/startup/stop_signals.cpp
    weft/comm/detail/watchdog.cpp
    weft/comm/mpi.cpp
    weft/comm/options.cpp
    weft/comm/runtime.cpp
    weft/core/detail/encoding/json.cpp
    weft/core/detail/encoding/manifest.cpp
    weft/core/detail/fail.cpp
    weft/core/detail/io/output/folder_lock.cpp
    weft/core/detail/io/output/journal.cpp
    weft/core/detail/io/output/process.cpp
    weft/core/detail/io/output/resumable_output.cpp
    weft/core/detail/io/output/staging.cpp
    weft/core/detail/io/stamps.cpp
    weft/core/detail/io/waiting.cpp
    weft/core/detail/text/spelling.cpp
    weft/core/files.cpp
    weft/core/messages.cpp
    weft/core/progress.cpp
    weft/core/version.cpp
    weft/data/detail/formats/litdata.cpp
    weft/data/detail/formats/litpkds.cpp
    weft/data/detail/formats/megatron.cpp
    weft/data/detail/formats/npy.cpp
    weft/data/detail/formats/pack_manifest.cpp
    weft/data/detail/formats/token_file.cpp
    weft/data/detail/packing/existing_pack.cpp
    weft/data/detail/packing/inputs/id_inputs.cpp
    weft/data/detail/packing/inputs/input_stats.cpp
    weft/data/detail/packing/inputs/inputs.cpp
    weft/data/detail/reading/opening.cpp
    weft/data/detail/reading/pack_watch.cpp
    weft/data/detail/reading/parts.cpp
    weft/data/detail/records/packing/table_drafts.cpp
    weft/data/detail/records/packing/table_layout.cpp
    weft/data/detail/records/record_files.cpp
    weft/data/detail/tokenizers/files/config.cpp
    weft/data/detail/tokenizers/files/end_of_text.cpp
    weft/data/detail/tokenizers/files/second_layout.cpp
    weft/data/detail/tokenizers/files/tiktoken.cpp
    weft/data/detail/tokenizers/files/tokenizer_json.cpp
    weft/data/detail/tokenizers/models/model.cpp
    weft/data/detail/tokenizers/patterns/regex_syntax.cpp
    weft/data/detail/tokenizers/stages/decoders.cpp
    weft/data/detail/walks/edge_layout.cpp
    weft/data/detail/walks/matrix_market.cpp
    weft/data/pack.cpp
    weft/data/pack_records.cpp
    weft/data/records.cpp
    weft/data/tokenizer.cpp
    weft/data/walks.cpp
    weft/mesh/cost.cpp
    weft/mesh/detail/axes.cpp
    weft/mesh/detail/grid.cpp
    weft/mesh/layout.cpp
    weft/mesh/mesh.cpp
    weft/reshard/detail/lists/list_pieces.cpp
    weft/reshard/detail/moving/shared_values.cpp
    weft/reshard/detail/recorded_settings.cpp
    weft/state/detail/recorded_setting.cpp
  KOKKOS
    weft/comm/detail/calls/staging.cpp
    weft/comm/detail/calls/view_calls.cpp
    weft/comm/detail/startup/kokkos_session.cpp
    weft/core/detail/kernels/packing.cpp
    weft/core/detail/kernels/profile_region.cpp
    weft/data/detail/reading/batch_queue.cpp
    weft/data/loader.cpp
    weft/data/record_loader.cpp
    weft/dense/detail/arguments.cpp
    weft/dense/detail/model_checks.cpp
    weft/dense/detail/optimizer_shard.cpp
    weft/dense/detail/rule_calls.cpp
    weft/dense/detail/tree_sum.cpp
    weft/dense/exact_sums.cpp
    weft/dense/gradient_sum.cpp
    weft/dense/sharded_optimizer.cpp
    weft/embedding/detail/keyed/eviction.cpp
    weft/embedding/detail/keyed/key_index.cpp
    weft/embedding/detail/keyed/keyed_loads.cpp
    weft/embedding/detail/keyed/keyed_rows.cpp
    weft/embedding/detail/keyed/keyed_saves.cpp
    weft/embedding/detail/lookup/gather.cpp
    weft/embedding/detail/lookup/pooling.cpp
    weft/embedding/detail/routing/keys.cpp
    weft/embedding/detail/routing/levels.cpp
    weft/embedding/detail/routing/router_plans.cpp
    weft/embedding/detail/routing/router_transfers.cpp
    weft/embedding/detail/routing/row_all_to_all.cpp
    weft/embedding/detail/storage/change_tracker.cpp
    weft/embedding/detail/storage/changed_rows.cpp
    weft/embedding/detail/storage/row_blocks.cpp
    weft/embedding/detail/storage/shard.cpp
    weft/embedding/detail/storage/weights.cpp
    weft/embedding/detail/update/fused_step.cpp
    weft/embedding/detail/update/optimizer_state.cpp
    weft/embedding/detail/update/sum_sender.cpp
    weft/embedding/detail/update/units.cpp
    weft/embedding/detail/update/updater.cpp
    weft/embedding/exchange.cpp
    weft/embedding/keyed_table.cpp
    weft/embedding/partition.cpp
    weft/embedding/table.cpp
    weft/mesh/profile.cpp
    weft/numeric/detail/dense/kernels.cpp
    weft/numeric/detail/exact/accumulator.cpp
    weft/numeric/detail/sparse/sum_copies.cpp
    weft/numeric/detail/sparse/sum_kernels.cpp
    weft/reshard/detail/lists/key_order.cpp
    weft/reshard/detail/lists/migration.cpp
    weft/reshard/detail/lists/ordered_rows.cpp
    weft/reshard/detail/moving/mover.cpp
    weft/reshard/detail/sorting/grouping.cpp
    weft/reshard/detail/sorting/grouping_cub.cpp
    weft/reshard/item_list.cpp
    weft/state/detail/device_memory.cpp
  USES fmt::fmt MPI::MPI_CXX Threads::Threads ZLIB::ZLIB
       weft_csv weft_deflate weft_pcre2 weft_utf8proc weft_xxhash weft_zstd)

# The NCCL back end is plain C++. Where Kokkos has no CUDA it is built for the tests alone, which
# link it ahead of the library and so in place of no_nccl.cpp and no_gpu.cpp.
if(TARGET weft_nccl_headers AND (weft_uses_nccl OR WEFT_BUILD_TESTS))
  weft_add_plain_objects(weft_nccl
    SOURCES
      weft/comm/detail/gpu/gpu.cpp
      weft/comm/detail/nccl/backend.cpp
      weft/comm/detail/nccl/calls.cpp
      weft/comm/detail/nccl/config.cpp
      weft/comm/detail/nccl/copies.cpp
      weft/comm/detail/nccl/own_gpus.cpp
      weft/comm/detail/nccl/queue.cpp
      weft/comm/detail/nccl/streams.cpp
      weft/comm/detail/nccl/transport.cpp
    USES weft_nccl_headers MPI::MPI_CXX)
  target_compile_definitions(weft_nccl PRIVATE WEFT_CUDA_ARCHITECTURE=${weft_cuda_architecture})
endif()
if(weft_uses_nccl)
  target_sources(weft PRIVATE $<TARGET_OBJECTS:weft_nccl>)
  target_link_libraries(weft PRIVATE weft_libnccl CUDA::cudart)
else()
  target_sources(weft_plain PRIVATE weft/comm/detail/nccl/no_nccl.cpp)
  if(Kokkos_ENABLE_CUDA)
    target_sources(weft PRIVATE weft/comm/detail/gpu/gpu.cpp) # Kokkos brings CUDA's runtime
    target_compile_definitions(weft PRIVATE WEFT_CUDA_ARCHITECTURE=${weft_cuda_architecture})
  else()
    target_sources(weft_plain PRIVATE weft/comm/detail/gpu/no_gpu.cpp)
  endif()
endif()

# Apart, since libparquet's prefix may hold other versions of the headers that the rest uses.
if(weft_uses_parquet)
  weft_add_plain_objects(weft_parquet
    SOURCES weft/data/detail/packing/inputs/parquet_file.cpp USES Parquet::parquet_shared)
  target_sources(weft PRIVATE $<TARGET_OBJECTS:weft_parquet>)
  target_link_libraries(weft PRIVATE Parquet::parquet_shared)
  # conda-forge's needs a newer libstdc++ than most compilers have, and a program loads only one.
  if(weft_conda_parquet)
    target_link_libraries(weft PUBLIC ${weft_conda_parquet}/lib/libstdc++.so.6)
  endif()
  weft_add_plain_objects(weft_no_parquet SOURCES weft/data/detail/packing/inputs/no_parquet.cpp)
  set_target_properties(weft_no_parquet PROPERTIES EXCLUDE_FROM_ALL ON) # the linters still see it
else()
  target_sources(weft_plain PRIVATE weft/data/detail/packing/inputs/no_parquet.cpp)
endif()

target_compile_definitions(weft_plain PRIVATE PCRE2_CODE_UNIT_WIDTH=8 ZLIB_CONST)
target_compile_definitions(weft_cold PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
