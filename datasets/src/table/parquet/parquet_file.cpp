#include "datasets/src/table/parquet/parquet_file.hpp"

#include <dlfcn.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include <graft/core/error.hpp>

#include "core/src/io/byte_source.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr const char* kModuleFile = "libgraft_parquet.so";

/// It lies beside the program or the Python extension, in the library folder beside theirs, or on the library path.
void* load_module() {
  Dl_info own{};
  dladdr(kModuleFile, &own);
  std::error_code absent;
  const bool is_library =
      own.dli_fname != nullptr && std::string_view(own.dli_fname).find(".so") != std::string_view::npos;
  const fs::path folder = fs::canonical(is_library ? own.dli_fname : "/proc/self/exe", absent).parent_path();
  for (const fs::path& place : {folder / kModuleFile, folder / ".." / "lib" / kModuleFile}) {
    if (fs::exists(place, absent)) return dlopen(place.c_str(), RTLD_NOW);
  }
  return dlopen(kModuleFile, RTLD_NOW);
}

/// Returns `read()`, with the module's failures as InputErrors.
auto reading(const fs::path& file, const auto& read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::string cause = fmt::format("{:.200}", error.what());
    std::ranges::replace(cause, '\n', ' ');
    throw InputError({file}, fmt::format("it cannot be read as Parquet ({}); copy or write it again", cause));
  }
}

class ParquetFile final : public RowReader {
 public:
  explicit ParquetFile(fs::path path) : path_(std::move(path)) {
    open_file(path_);  // for its messages
    const ParquetModule& module = parquet_module(path_);
    rows_ = reading(path_, [&] { return module.open(path_); });
  }

  const std::vector<PartColumn>& columns() const override { return rows_->columns(); }
  bool counts_rows() const override { return rows_->counts_rows(); }
  bool next(std::span<std::string> cells) override {
    return reading(path_, [&] { return rows_->next(cells); });
  }

 private:
  fs::path path_;
  std::unique_ptr<RowReader> rows_;
};

}  // namespace

std::unique_ptr<RowReader> open_parquet(const fs::path& file) { return std::make_unique<ParquetFile>(file); }

const ParquetModule& parquet_module(const fs::path& for_file) {
  static const auto loaded = []() -> std::pair<const ParquetModule*, std::string> {
    void* const library = load_module();
    void* const entry = library == nullptr ? nullptr : dlsym(library, kParquetModuleSymbol);
    if (entry == nullptr)
      return {nullptr, dlerror()};  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
    return {reinterpret_cast<const ParquetModule* (*)()>(entry)(), ""};
  }();
  if (loaded.first != nullptr) return *loaded.first;
  throw InputError({for_file},
                   fmt::format("this Graft cannot use Parquet ({}); build it where Apache Arrow's C++ library is "
                               "installed, or use CSV, which graft-convert --format parquet FILE OUT.csv writes",
                               loaded.second));
}

}  // namespace graft
