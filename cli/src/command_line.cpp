#include <graft/cli/command_line.hpp>

#include <CLI/CLI.hpp>
#include <cstdlib>

#include <graft/datasets/generate.hpp>
#include <graft/models/builtin.hpp>
#include <graft/runtime/commands.hpp>

namespace graft {
namespace {

constexpr int kUsageStatus = 2;

CLI::App* add_job_command(CLI::App& app, const std::string& name, const std::string& description, JobArguments& job) {
  CLI::App* command = app.add_subcommand(name, description);
  command->add_option("CONFIG", job.config, "The YAML file")->required();
  command->add_option("OVERRIDES", job.overrides, "KEY=VALUE, such as train.epochs=10; the value is YAML");
  return command;
}

/// Every rank parses the arguments, and only the first should speak of them.
bool is_first_rank() {
  const char* rank = secure_getenv("PMIX_RANK");
  return rank == nullptr || std::string_view(rank) == "0";
}

}  // namespace

int run_command_line(int argc, const char* const* argv) {
  CLI::App app("Exact full-graph GNN training on clusters of unequal devices and links.", "graft");
  app.set_version_flag("--version", "graft " GRAFT_VERSION);
  app.require_subcommand(0, 1);
  JobArguments job;
  std::filesystem::path out;
  bool overwrite = false;
  GeneratorOptions generated;

  CLI::App* train = add_job_command(app, "train", "Measure, plan and train; alone or under mpirun", job);
  train->footer("Example: mpirun -np 4 --bind-to none graft train cora.yaml model.type=sage");
  CLI::App* predict =
      add_job_command(app, "predict", "Write every vertex's logits and class; alone or under mpirun", job);
  predict->footer("Example: graft predict cora.yaml model.init_from=runs/cora/model.safetensors");
  CLI::App* profile = app.add_subcommand("profile", "Measure the ranks and links; under mpirun");
  profile->add_option("--out", out, "The cluster file to write")->required();
  profile->add_flag("--overwrite", overwrite, "Replace that file if it exists");
  profile->footer("Example: mpirun -np 4 --bind-to none graft profile --out cluster.yaml");
  CLI::App* partition = add_job_command(app, "partition", "Plan offline for a cluster file; without MPI", job);
  partition->add_option("--out", out, "The folder to write the plan into")->required();
  partition->footer("Example: graft partition cora.yaml --out plan cluster=cluster.yaml");
  CLI::App* generate = app.add_subcommand("generate", "Write a random graph with learnable labels");
  generate->add_option("--out", out, "The folder to write; it must not exist")->required()->check(CLI::NonexistentPath);
  generate->add_option("--vertices", generated.vertices)->check(CLI::Range(1, 100'000'000))->capture_default_str();
  generate->add_option("--degree", generated.degree)->check(CLI::Range(0, 10'000))->capture_default_str();
  generate->add_option("--features", generated.features)->check(CLI::Range(1, 10'000))->capture_default_str();
  generate->add_option("--classes", generated.classes)->check(CLI::Range(1, 10'000))->capture_default_str();
  generate->add_option("--seed", generated.seed)->capture_default_str();

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError::Subcommand(1);
  } catch (const CLI::ParseError& error) {
    // The other ranks leave quietly and with 0, or mpirun could end the first before it has spoken.
    return is_first_rank() && app.exit(error) != 0 ? kUsageStatus : 0;
  }
  register_builtin_models();
  if (*train) return train_command(job);
  if (*predict) return predict_command(job);
  if (*profile) return profile_command(out, overwrite);
  if (!is_first_rank()) return 0;  // the rest is one process's work
  if (*partition) return partition_command(job, out);
  return run_alone([&] { generate_dataset(generated, out); });
}

}  // namespace graft
