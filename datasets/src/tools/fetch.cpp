#include <curl/curl.h>
#include <openssl/sha.h>
#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/tools/tools.hpp"

namespace graft {
namespace {

struct Download {
  std::string_view name;
  std::string_view folder;  // on GitHub, at a fixed commit
  std::size_t bytes;
  std::string_view sha256;
};

constexpr std::string_view kShchur = "shchur/gnn-benchmark/1e72912a0810cdf27ae54fd589a3b43358a2b161/data/npz";
constexpr std::string_view kPlatonov =
    "yandex-research/heterophilous-graphs/a431395582e929d88271309716bea4fe24ce6318/data";
constexpr std::array<Download, 5> kDownloads{{
    {"citeseer", kShchur, 1348784, "280278b21b434c047922e8389518861416fb3ad39389c27865ff0e6bbb0aaab7"},
    {"cora", kShchur, 540580, "068e22d90c3849b4057dfb05851741428992af058efcd4e7ebb4186f3d581de2"},
    {"minesweeper", kPlatonov, 135045, "e664c8dacf1e8ac466c2c09ed4b237bd2c5541f47a6eae9c6092cb87f16412b3"},
    {"texas", kPlatonov, 28586, "b164b99e6c3d43e4ab07488ec59bd8c815f90cbc1bd4cf425ce587d2b534d844"},
    {"tolokers", kPlatonov, 1329769, "dacf3ac94cec53d03cd2adb5255c08b33dee1656c33ca8164a464bd9450a1667"},
}};

std::string sha256_of(std::string_view content) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(content.data()), content.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

struct Inbox {
  std::string content;
  std::size_t limit = 0;
};

std::size_t receive(char* data, std::size_t size, std::size_t count, void* context) {
  Inbox& inbox = *static_cast<Inbox*>(context);
  inbox.content.append(data, size * count);
  return inbox.content.size() > inbox.limit ? 0 : size * count;
}

/// Stops soon after `limit` bytes.
std::string download(const std::string& url, std::size_t limit) {
  constexpr long kPatienceSeconds = 30;
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), &curl_easy_cleanup);
  Inbox inbox{.limit = limit};
  std::array<char, CURL_ERROR_SIZE> cause{};
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
#if CURL_AT_LEAST_VERSION(7, 85, 0)
  curl_easy_setopt(curl.get(), CURLOPT_PROTOCOLS_STR, "http,https");
#else
  curl_easy_setopt(curl.get(), CURLOPT_PROTOCOLS, static_cast<long>(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
#ifdef GRAFT_BUNDLES_CURL  // It would look for the certificates of the machine that it was built on.
  for (const char* bundle : {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/certs/ca-certificates.crt"}) {
    if (std::filesystem::exists(bundle)) curl_easy_setopt(curl.get(), CURLOPT_CAINFO, bundle);
  }
#endif
  curl_easy_setopt(curl.get(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_TIME, kPatienceSeconds);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, cause.data());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, &receive);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &inbox);
  if (curl_easy_perform(curl.get()) != CURLE_OK && inbox.content.size() <= limit)
    throw std::runtime_error(fmt::format(
        "cannot download {} ({}); check the network, or name another server with --mirror", url, cause.data()));
  return std::move(inbox.content);
}

}  // namespace

std::vector<std::string> downloadable_datasets() {
  std::vector<std::string> names(kDownloads.size());
  std::ranges::transform(kDownloads, names.begin(), &Download::name);
  return names;
}

std::filesystem::path fetch_dataset(const std::string& name, const std::filesystem::path& folder,
                                    const std::string& mirror) {
  const auto* const found = std::ranges::find(kDownloads, lower_case(name), &Download::name);
  if (found == kDownloads.end())
    throw InputError(
        fmt::format("there is no dataset {}; the names are {}", quote(name), fmt::join(downloadable_datasets(), ", ")));
  const std::string file = fmt::format("{}.npz", found->name);
  std::filesystem::path path = folder / file;
  make_output_folder(folder);
  if (std::filesystem::exists(path)) {
    if (std::filesystem::file_size(path) == found->bytes && sha256_of(read_file(path)) == found->sha256) return path;
    throw InputError({path}, "it exists and is another file; move it away, or name another folder with --out");
  }

  const std::string server =
      mirror.empty() ? fmt::format("https://raw.githubusercontent.com/{}", found->folder) : mirror;
  const std::string url = server + (server.ends_with('/') ? "" : "/") + file;
  const std::string content = download(url, found->bytes);
  if (sha256_of(content) != found->sha256)
    throw std::runtime_error(fmt::format(
        "{} does not have the SHA-256 checksum {}, and was not saved; try again, or name another server with --mirror",
        url, found->sha256));
  write_file(path, content);
  return path;
}

}  // namespace graft
