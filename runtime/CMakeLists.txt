set(with_torch
  device/gpu/emulated/torch_device.cpp device/gpu/gpu_device.cpp device/gpu/rates.cpp device/gpu/self_test.cpp
  device/process_settings.cpp device/adam_step.cpp device/tensors.cpp
  exchange/tensor_sum.cpp
  job/learned_rows.cpp job/pass_in_blocks.cpp job/prepared_rank.cpp
    task/labelled_rows.cpp task/subjects/subject_scorer.cpp task/vertex_scorer.cpp task/link/decoding.cpp task/link/link_batch.cpp task/link/link_predictions.cpp task/link/link_scorer.cpp
    task/link/own_candidates.cpp
  model/arguments.cpp model/block.cpp model/call_log.cpp model/decoders.cpp model/edge_set.cpp model/pass_access.cpp
  model/pass_state.cpp
  model/prepared_schedule.cpp model/reduced_rows.cpp model/registry.cpp model/running_backend.cpp model/weights.cpp
  model/tracing/tensor_uses.cpp model/tracing/tensor_work_meter.cpp model/tracing/trace.cpp model/tracing/tracing_backend.cpp
  ops/autograd.cpp ops/edge_operations.cpp ops/normalization.cpp ops/operations.cpp ops/partial_results.cpp ops/propagation.cpp
  ops/shared_rows.cpp
  train/updates/adam.cpp train/batch_queue.cpp train/check.cpp train/updates/gradient_sums.cpp train/learner.cpp train/observation.cpp
  train/updates/parameter_sets.cpp train/run_controller.cpp
  train/passes_on_demand.cpp train/predictor.cpp train/rank_trainer.cpp train/session.cpp train/set_up.cpp train/trainer.cpp)
set(without_torch
  device/cpu_device.cpp device/device_choice.cpp
  device/gpu/emulated/emulated_gpu.cpp device/gpu/emulated/job_arrays.cpp device/gpu/emulated/memory.cpp
  device/gpu/gpu.cpp device/gpu/sum_tuner.cpp
  exchange/feature_store.cpp exchange/prepared_step.cpp exchange/split_step.cpp exchange/step_edges.cpp exchange/timeline.cpp
  exchange/edge_filter.cpp exchange/mark_messages.cpp exchange/merged_bundles.cpp
  exchange/restriction.cpp exchange/restrictor.cpp
  exchange/time/dated_step.cpp exchange/time/shard_history.cpp exchange/transfer.cpp
  job/choices.cpp job/shares/edge_feature_table.cpp job/shares/hand_out.cpp job/shares/history_shares.cpp job/inputs.cpp job/job_start.cpp job/planning.cpp job/platform.cpp
  job/restarts.cpp job/saved_rows.cpp job/sweep_cache.cpp job/task_choice.cpp job/tracing/traced_job.cpp job/tracing/traced_model.cpp
  model/model_memory_limit.cpp model/weights_file.cpp
  ops/costs.cpp
  ops/offloaded_matrix.cpp ops/relation_operations.cpp
  output/charts.cpp output/checkpoint.cpp output/checkpoint_format.cpp output/console.cpp output/event_file.cpp
  output/idle_keys.cpp output/model_sections.cpp output/report.cpp output/results.cpp output/run_folder.cpp output/wording.cpp
  task/batches/hidden_pairs.cpp task/label_task.cpp task/linear_baseline.cpp
  task/batches/moment_order.cpp task/subjects/subject_supervision.cpp task/subjects/subject_task.cpp
  task/metric_counts.cpp task/metrics.cpp task/objective.cpp task/prediction_tables.cpp task/ranking.cpp
  task/vertex_rows.cpp task/vertex_task.cpp
  task/link/link_metrics.cpp task/link/link_supervision.cpp task/link/link_task.cpp task/link/pair_sampler.cpp
  train/replanning/drift.cpp train/replanning/team_review.cpp train/updates/learning_rate.cpp train/row_rescue.cpp)
graft_module(runtime
  SOURCES ${with_torch} ${without_torch}
  HEADERS check.hpp layer.hpp model.hpp session.hpp
  PUBLIC graft::core torch
  PRIVATE graft::comm graft::gloo graft::datasets graft::partition hwy::hwy $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ${CMAKE_DL_LIBS})
graft_cuda_source(graft_runtime device/gpu/cuda_gpu.cu OTHERWISE device/gpu/no_cuda.cpp)
target_compile_definitions(graft_runtime PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")

# Most of the time of a source with LibTorch goes into its headers, so those are read once for a batch, or precompiled.
list(TRANSFORM without_torch PREPEND src/)
list(TRANSFORM with_torch PREPEND src/)
if(GRAFT_UNITY_BUILD)
  set_target_properties(graft_runtime PROPERTIES UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${without_torch} PROPERTIES UNITY_GROUP without_torch)
  set_source_files_properties(${with_torch} PROPERTIES UNITY_GROUP with_torch)
else()
  target_precompile_headers(graft_runtime PRIVATE <torch/nn/modules/linear.h> <torch/csrc/autograd/custom_function.h>)
  set_source_files_properties(${without_torch} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()

graft_prefer_spdlogs_fmt(graft_runtime)
# The layout of LibTorch's RecordFunction depends on this macro, and its releases are built with it.
set_source_files_properties(src/model/tracing/tensor_uses.cpp src/model/tracing/tensor_work_meter.cpp
  PROPERTIES COMPILE_DEFINITIONS NDEBUG SKIP_PRECOMPILE_HEADERS ON)
