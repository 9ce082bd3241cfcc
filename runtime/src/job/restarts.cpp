#include "runtime/src/job/restarts.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "comm/src/transport/control.hpp"
#include "comm/src/transport/torchrun.hpp"
#include "core/src/io/files.hpp"

namespace graft {
namespace {

struct Beginning {
  std::string output;  // empty if it is not known
  int ranks = 0;
};

void fields(auto& archive, MaybeConst<Beginning> auto& self) { archive(self.output, self.ranks); }

/// Where the training that is about to begin is to be noted.
std::filesystem::path& next_note() {
  static std::filesystem::path path;
  return path;
}

}  // namespace

void resume_if_restarted(Transport& transport, Config& config) {
  const std::optional<Torchrun> launch = Torchrun::find();
  if (!launch) return;
  static int trainings = 0;
  const std::filesystem::path note = launch->agents_folder / fmt::format("graft-training-{}", ++trainings);
  Beginning own;
  if (std::error_code absent; launch->agents_folder.empty()) {
    own.output = launch->has_restarted ? config.output.string() : "";
  } else if (std::filesystem::exists(note, absent)) {
    own = deserialize<Beginning>(read_file(note));
  } else if (number_in("LOCAL_RANK") == 0) {
    next_note() = note;
  }

  const std::vector<Beginning> known = all_gather(transport, own);
  const auto found = std::ranges::find_if(known, [](const Beginning& one) { return !one.output.empty(); });
  if (found == known.end()) return;
  config.output = found->output;
  config.train.resume = true;
  config.overwrite = false;
  if (found->ranks != transport.size()) {
    config.cluster.clear();
    config.plan.path.clear();
  }
  if (transport.rank() == 0) spdlog::warn("torchrun has started the job again; resuming on {} ranks", transport.size());
}

void note_that_training_has_begun(const Config& config, int ranks) {
  if (const std::filesystem::path note = std::exchange(next_note(), {}); !note.empty())
    write_file(note, serialize(Beginning{config.output.string(), ranks}));
}

}  // namespace graft
