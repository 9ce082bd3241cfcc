#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>
#include <gmock/gmock.h>
#include <mpi.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/guest/plugin.hpp"

/// A program that starts MPI itself, and runs job after job through a shared library.
namespace graft::test {
namespace {

using testing::HasSubstr;

int of_world(int (*ask)(MPI_Comm, int*)) {
  int value = 0;
  ask(MPI_COMM_WORLD, &value);
  return value;
}

std::string read(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// What Graft must leave as it is.
auto state_of_process() {
  std::vector<void (*)(int)> handlers;
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  std::string children;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task"))
    children += read(thread.path() / "children");
  return std::tuple(handlers, children, c10::GetCPUAllocator(), spdlog::default_logger_raw(), at::get_num_threads());
}

class Guest : public testing::Test {
 protected:
  void SetUp() override {
    spdlog::set_default_logger(
        std::make_shared<spdlog::logger>("host", std::make_shared<spdlog::sinks::ostream_sink_mt>(log_)));
    std::ofstream(folder_ / "job.yaml") << "{dataset: {generate: {vertices: 300}}, train: {epochs: 3}, threads: 3}";
    std::ofstream(folder_ / "cluster.yaml")
        << "ranks: [{count: " << of_world(MPI_Comm_size) << ", dense_gflops: 0.1, mbit: 1000}]";
  }

  void TearDown() override { std::filesystem::remove_all(folder_); }

  int train(const std::string& key) const {
    return run_graft({"train", folder_ / "job.yaml", "cluster=" + (folder_ / "cluster.yaml").string(),
                      "output=" + (folder_ / "run").string(), "overwrite=true", "plan.drop_ranks=false", key});
  }

  std::string weights() const { return read(folder_ / "run" / "model.safetensors"); }
  std::string log() const { return log_.str(); }

 private:
  static std::filesystem::path new_folder() {
    std::string name = std::filesystem::temp_directory_path() / "graft-guest-XXXXXX";
    return mkdtemp(name.data());
  }

  std::filesystem::path folder_ = new_folder();
  std::ostringstream log_;
};

TEST_F(Guest, RunsJobAfterJobAndLeavesTheProcessAlone) {
  const bool is_first = of_world(MPI_Comm_rank) == 0;
  const auto before = state_of_process();
  // It would take Graft's messages, if they shared a communicator.
  int own_message = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&own_message, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);

  ASSERT_EQ(train("model.type=gcn"), 0) << log();
  const std::string first = weights();
  EXPECT_EQ(first.empty(), !is_first);
  EXPECT_EQ(train("model.hidden=0"), 2);
  EXPECT_EQ(log().find("model.hidden") != std::string::npos, is_first);
  EXPECT_EQ(count_ranks(), static_cast<float>(of_world(MPI_Comm_size)));
  for (const char* key : {"model.type=gat", "comm.islands=gloo", "comm.timeout_seconds=8", "model.type=gcn"})
    ASSERT_EQ(train(key), 0) << log();
  EXPECT_EQ(weights(), first);
  EXPECT_EQ(state_of_process(), before);

  const int answer = 42;
  MPI_Send(&answer, 1, MPI_INT, of_world(MPI_Comm_rank), 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(own_message, answer);

  if (of_world(MPI_Comm_size) > 1) return;
  EXPECT_EQ(fail_in_a_job(), 1);
  EXPECT_THAT(log(), HasSubstr("on purpose"));
  EXPECT_EQ(count_ranks(), 1);
}

}  // namespace
}  // namespace graft::test

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
