#include <cstdint>

#include "core/src/io/files.hpp"
#include "tests/fuzz/read_anything.hpp"

/// libFuzzer's entry points. The last argument is the folder of the corpus, or one input to run again.
namespace {

std::filesystem::path& scratch() {
  static std::filesystem::path folder;
  return folder;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  scratch() = corpus.parent_path() / "scratch";
  if (!std::filesystem::is_directory(corpus)) return 0;
  for (int index = 0; const std::string& input : graft::test::sample_inputs())
    graft::write_file(corpus / ("sample-" + std::to_string(index++)), input);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  graft::test::read_anything({reinterpret_cast<const char*>(data), size}, scratch());
  return 0;
}
// NOLINTEND(readability-identifier-naming)
