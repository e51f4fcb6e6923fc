# All but main(), so that tests can link it.
add_library(weft_commands STATIC)
add_library(weft_command_headers INTERFACE)
target_include_directories(weft_command_headers INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(weft_commands PRIVATE Weft::weft)

weft_add_sources(weft_commands
  PLAIN
    bench/measuring.cpp
    bench/plain_loops.cpp
    common/stored_model.cpp
    common/vectors_file.cpp
    export/formats.cpp
    neighbors/search.cpp
    train/gradients/context_pairs.cpp
    train/gradients/gradients_simd.cpp
    train/gradients/sample_rows.cpp
    train/origin.cpp
    train/sampling/word_probabilities.cpp
  COLD
    bench/checkpoint/command.cpp
    bench/collectives_command.cpp
    bench/data_command.cpp
    bench/dense_command.cpp
    bench/exchange_command.cpp
    bench/tiers/command.cpp
    bench/tiers/groups.cpp
    ckpt/commands.cpp
    ckpt/convert_command.cpp
    ckpt/flush_command.cpp
    ckpt/paths.cpp
    common/comm_options.cpp
    common/command.cpp
    common/config_file.cpp
    common/local_tier.cpp
    common/options.cpp
    common/packing.cpp
    common/verdict.cpp
    data/cat_command.cpp
    data/inspect_commands.cpp
    data/pack_command.cpp
    data/records.cpp
    data/walks_command.cpp
    export/command.cpp
    info/command.cpp
    neighbors/command.cpp
    train/command.cpp
    train/divergence.cpp
    train/edge_list_warning.cpp
    train/report/history.cpp
    train/report/meter.cpp
    train/report/metrics.cpp
    train/report/page.cpp
    train/report/plots.cpp
    train/retention.cpp
    train/run_folder.cpp
  KOKKOS
    bench/checkpoint/checkpoint.cpp
    bench/checkpoint/matrices.cpp
    bench/collectives.cpp
    bench/data.cpp
    bench/dense.cpp
    bench/exchange.cpp
    bench/records.cpp
    bench/tiers/table.cpp
    bench/tiers/tensors.cpp
    bench/tiers/tiers.cpp
    info/connecting.cpp
    train/export.cpp
    train/gradients/gradients.cpp
    train/held_out.cpp
    train/model.cpp
    train/report/phases.cpp
    train/sampling/sampler.cpp
    train/training.cpp
  USES weft_command_headers Boost::program_options)

add_executable(weft_cli)
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft)
weft_add_sources(weft_cli COLD main.cpp USES weft_command_headers)
target_link_libraries(weft_cli PRIVATE weft_commands)
