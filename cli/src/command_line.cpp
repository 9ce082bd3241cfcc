#include <graft/cli/command_line.hpp>

#include <CLI/CLI.hpp>

#include <cstdlib>
#include <iterator>
#include <sstream>

#include <graft/models/builtin.hpp>

#include "cli/src/commands/commands.hpp"
#include "cli/src/commands/doctor.hpp"
#include "cli/src/launch/launcher.hpp"
#include "cli/src/launch/survey.hpp"
#include "comm/src/transport/torchrun.hpp"
#include "datasets/src/tools/tools.hpp"

namespace graft {
namespace {

constexpr int kUsageStatus = 2;

/// Every rank parses the arguments, and only the first should speak of them.
bool is_first_rank() { return launched_rank() == 0; }

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", version_text);
    app_.require_subcommand(0, 1);
    app_.footer("Each command has a --help with examples.");
    add_commands_for_ranks();
    add_launch();
    add_commands_for_one_process();
    add_keys();
  }

  int run(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
      if (!chosen_) throw CLI::RequiredError::Subcommand(1);
    } catch (const CLI::ParseError& error) {
      // The other ranks leave quietly and with 0, or mpirun could end the first before it has spoken.
      return is_first_rank() && app_.exit(error) != 0 ? kUsageStatus : 0;
    }
    register_builtin_models();
    return chosen_();
  }

 private:
  using Action = std::function<int()>;

  CLI::App* add(const std::string& name, const std::string& description, std::initializer_list<const char*> examples,
                const Action& action) {
    std::string footer = "Examples:";
    for (const char* example : examples) footer.append("\n  ").append(example);
    return app_.add_subcommand(name, description)->footer(footer)->callback([this, action] { chosen_ = action; });
  }

  CLI::App* with_job(CLI::App* command) {
    command
        ->add_option("CONFIG", job_.config,
                     "The YAML file, or a dataset's file or folder; for predict and evaluate, also a run's folder")
        ->required();
    command->add_option("OVERRIDES", job_.overrides, "KEY=VALUE, such as train.epochs=10; the value is YAML");
    command->footer(command->get_footer() + "\n\ngraft keys lists every key, with its default and its meaning.");
    return command;
  }

  static Action on_first_rank(const Action& action) {
    return [action] { return is_first_rank() ? action() : 0; };
  }

  void add_commands_for_ranks() {
    with_job(add("train", "Measure, plan and train; alone or under mpirun or torchrun",
                 {"graft train my-graph/ dataset.undirected=true",
                  "mpirun -np 4 --bind-to none graft train cora.yaml model.type=sage"},
                 [this] { return train_command(job_); }));
    with_job(add("predict", "Write every vertex's prediction; alone or under mpirun or torchrun",
                 {"graft predict runs/cora", "graft predict new-graph/ model.init_from=best.safetensors",
                  "graft predict runs/cora dataset.path=new-graph/ predict.embeddings=1 output=new-predictions"},
                 [this] { return predict_command(job_); }));
    with_job(add("evaluate", "Score given weights against the labels; alone or under mpirun or torchrun",
                 {"graft evaluate runs/cora", "graft evaluate new-graph/ model.init_from=best.safetensors"},
                 [this] { return evaluate_command(job_); }));
    with_job(add(
        "sweep",
        "Train with each of several values, seeds and splits, and rank them; alone or under mpirun or torchrun",
        {"graft sweep job.yaml 'model.type=[mlp,gcn,sage]' 'train.seed=[0,1,2]'", "graft sweep examples/tolokers.yaml"},
        [this] { return sweep_command(job_); }));

    CLI::App* profile = add("profile", "Measure the ranks and links; under mpirun or torchrun",
                            {"mpirun -np 4 --bind-to none graft profile --out cluster.yaml"},
                            [this] { return profile_command(out_, overwrite_, job_.overrides); });
    profile->add_option("--out", out_, "The cluster file to write")->required();
    profile->add_option("OVERRIDES", job_.overrides, "KEY=VALUE, for device, threads and the keys under comm");
    profile->add_flag("--overwrite", overwrite_, "Replace that file if it exists");
    CLI::App* bench = add("bench", "Time the all-reduce beside flat MPI and flat Gloo; under mpirun or torchrun",
                          {"mpirun -np 4 --bind-to none graft bench",
                           "graft launch --hosts a,b,c -- bench --ways graft,planes comm.planes=[eth1,eth2]"},
                          [this] { return bench_command(bench_, job_.overrides); });
    bench->add_option("--megabytes", bench_.megabytes, "Of float32 values")
        ->check(CLI::Range(4e-6, 4000.0))
        ->capture_default_str();
    bench->add_option("--repeats", bench_.repeats)->check(CLI::Range(1, 1'000'000))->capture_default_str();
    bench->add_option("--ways", bench_.ways, "With commas between them; planes is Graft on each plane alone")
        ->check(CLI::IsMember(BenchOptions().ways))
        ->delimiter(',')
        ->allow_extra_args(false)
        ->capture_default_str();
    bench->add_option("OVERRIDES", job_.overrides, "KEY=VALUE, for cluster and the keys under comm");

    add_firewall_flag(add("doctor", "Check the ranks and the network; under mpirun or torchrun",
                          {"graft launch --hosts a,b,c -- doctor", "mpirun -np 4 --bind-to none graft doctor"},
                          [this] { return doctor_command(launch_.has_firewall); }));
  }

  void add_firewall_flag(CLI::App* command) {
    command->add_flag("--firewall", launch_.has_firewall,
                      "A firewall keeps strangers from the hosts' public addresses");
  }

  void add_launch() {
    CLI::App* launch = add("launch", "Check hosts over ssh, and run a command on them under mpirun",
                           {"graft launch --hosts a,b,c -- train job.yaml",
                            "graft launch --hosts a,b,c --restart --network 10.1.0.0/16 -- train job.yaml"},
                           [this] { return launch_command(launch_); });
    const auto add_list = [&](const char* name, Words& list, const char* description) {
      return launch->add_option(name, list, description)->delimiter(',')->allow_extra_args(false);
    };
    const auto add_program = [&](const char* name, Words& command, const char* description) {
      const auto split = [&command, name](const std::string& text) {
        std::istringstream words(text);
        command.assign(std::istream_iterator<std::string>(words), {});
        if (command.empty()) throw CLI::ValidationError(name, "it names no program");
      };
      launch->add_option_function<std::string>(name, split, description);
    };
    add_list("--hosts", launch_.hosts, "One for each rank, with commas between them; the first has the data")
        ->required();
    add_list("--network", launch_.networks, "The subnets or NICs to use; by default those that ssh takes");
    add_program("--ssh", launch_.ssh, "The ssh command, with any options");
    add_program("--mpirun", launch_.mpirun, "The mpirun command, with any options");
    add_firewall_flag(launch);
    launch->add_flag("--restart", launch_.restarts, "After a failure, resume on the hosts that still answer");
    launch->add_flag("--dry-run", launch_.only_shows, "Check the hosts and show the mpirun line, and run nothing");
    launch->add_option("COMMAND", launch_.arguments, "After --, a command of graft and its arguments")->required();

    add(kDescribeCommand, "What graft launch asks of a host", {}, [] {
      return std::fputs(describe_host().c_str(), stdout) < 0 ? 1 : 0;
    })->group("");
  }

  void add_commands_for_one_process() {
    CLI::App* partition = with_job(add(
        "partition", "Plan offline, for a cluster file or equal parts",
        {"graft partition cora.yaml --out plan cluster=cluster.yaml", "graft partition mesh.graph --out plan --parts 8",
         "graft partition cora.yaml --out plan --parts 4 plan.parts=mine.part.4"},
        on_first_rank([this] { return partition_command(job_, out_, parts_); })));
    partition->add_option("--out", out_, "The folder to write the plan into")->required();
    partition->add_option("--parts", parts_, "So many equal ranks, in place of a cluster file")
        ->check(CLI::Range(1, kMaxListedRanks));

    with_job(add("info", "Describe a dataset",
                 {"graft info edges.txt.gz", "graft info my-graph/ dataset.columns.label=topic"},
                 on_first_rank([this] { return info_command(job_); })));
    with_job(add("import", "Convert a dataset to NumPy arrays, which are the quickest to read",
                 {"graft import my-graph/ --out my-graph-npy dataset.undirected=true"},
                 on_first_rank([this] { return import_command(job_, out_); })))
        ->add_option("--out", out_, "The folder to write; it must be new or empty")
        ->required();

    CLI::App* fetch =
        add("fetch", "Download a public dataset", {"graft fetch cora", "graft fetch tolokers --out graphs"},
            on_first_rank([this] { return fetch_command(name_, downloads_, mirror_); }));
    fetch->add_option("NAME", name_)->required()->check(CLI::IsMember(downloadable_datasets(), CLI::ignore_case));
    fetch->add_option("--out", downloads_, "The folder to put NAME.npz into")->capture_default_str();
    fetch->add_option("--mirror", mirror_, "The URL of a folder that has NAME.npz");

    GeneratorOptions& sizes = generated_.generate;
    CLI::App* generate =
        add("generate", "Write a random graph with learnable labels", {"graft generate --out graph --vertices 100000"},
            on_first_rank([this] { return run_alone([this] { import_dataset({generated_}, out_); }); }));
    const CLI::Range count(std::int64_t{1}, GeneratorOptions::kMost);
    generate->add_option("--out", out_, "The folder to write; it must be new or empty")->required();
    generate->add_option("--vertices", sizes.vertices)
        ->check(CLI::Range(std::int64_t{1}, GeneratorOptions::kMostVertices))
        ->capture_default_str();
    generate->add_option("--degree", sizes.degree)->check(CLI::Range(GeneratorOptions::kMost))->capture_default_str();
    generate->add_option("--features", sizes.features)->check(count)->capture_default_str();
    generate->add_option("--classes", sizes.classes)->check(count)->capture_default_str();
    generate->add_option("--seed", sizes.seed)->capture_default_str();
  }

  void add_keys() {
    CLI::App* keys = add("keys", "List the keys of a configuration, with their defaults and meanings",
                         {"graft keys", "graft keys train"},
                         on_first_rank([this] { return keys_command(key_prefix_, as_markdown_); }));
    CLI::Option* prefix = keys->add_option("PREFIX", key_prefix_, "List only the keys that start with this");
    keys->add_flag("--markdown", as_markdown_, "Print the manual's page of all keys")->excludes(prefix);
  }

  CLI::App app_{"GNN training on one large graph, across unequal devices and links.", "graft"};
  Action chosen_;
  JobArguments job_;
  BenchOptions bench_;
  LaunchOptions launch_;
  std::filesystem::path out_;
  bool overwrite_ = false;
  int parts_ = 0;
  std::string name_;
  std::string downloads_ = "data";
  std::string mirror_;
  std::string key_prefix_;
  bool as_markdown_ = false;
  DatasetOptions generated_{.generate = {.vertices = 20'000}};
};

}  // namespace

int run_command_line(int argc, const char* const* argv) { return CommandLine().run(argc, argv); }

}  // namespace graft
