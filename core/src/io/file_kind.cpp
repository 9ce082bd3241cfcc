#include "core/src/io/file_kind.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <regex>
#include <set>

#include <graft/core/error.hpp>

#include "core/src/util/text.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

bool has_text(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::string ending_of(const fs::path& path) {
  const fs::path name = lower_case(path.filename().string());
  return (name.extension() == ".gz" ? name.stem() : name).extension();
}

/// The command that turns a graph's file into a folder of tables here.
std::string conversion(const fs::path& path, std::string_view format) {
  const fs::path whole = fs::absolute(path);
  const fs::path out = "./" + whole.stem().string() + "-tables";
  return fmt::format("convert it with: graft-convert --format {} {} {}", format, shell_word(whole.string()),
                     shell_word(out.string()));
}

std::string describe_binary(const fs::path& path, std::string_view head) {
  static const std::set<std::string> pickles{".pkl", ".pickle", ".gpickle", ".pt", ".pth", ".joblib"};
  const std::string ending = ending_of(path);
  const bool is_zip = head.starts_with("PK\3\4");
  const bool is_pickle = head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
  if (is_pickle || (is_zip && has_text(head, "data.pkl")) || pickles.contains(ending))
    return fmt::format("this is a Python pickle. {}", kPickleRemedy);

  const bool is_office =
      has_text(head, "[Content_Types].xml") || has_text(head, "xl/") || has_text(head, "opendocument");
  if (head.starts_with("\xD0\xCF\x11\xE0") || (is_zip && (is_office || ending == ".xlsx" || ending == ".ods")))
    return "this is a spreadsheet; save its sheets as CSV in UTF-8, named edges.csv and nodes.csv";
  if (head.starts_with("PAR1\x15") || head.starts_with("PAR1PAR1"))
    return "this is a Parquet table; give it the ending .parquet";
  if (head.starts_with("\x93NUMPY"))
    return "this is one NumPy array; put it into a folder as edge_index.npy, x.npy or y.npy, and name that folder";
  if (is_zip && has_text(head, ".npy")) return "this is an archive of NumPy arrays; give it the ending .npz";
  if (is_zip || head.starts_with("BZh91AY") ||
      head.starts_with("\xFD"
                       "7zXZ") ||
      head.starts_with("\x28\xB5\x2F\xFD") ||
      (head.size() > 262 && head.substr(257).starts_with("ustar") && has_text(head, "\0"sv)))
    return "this is a compressed file or an archive, and of those Graft opens only .gz and .npz; unpack it";

  for (const auto& [magic, name] : {std::pair("\x89HDF"sv, "an HDF5 file"),
                                    {"MATLAB 5.0"sv, "a MATLAB file"},
                                    {"SQLite format 3"sv, "an SQLite database"},
                                    {"ARROW1\0"sv, "an Arrow file"}}) {
    if (head.starts_with(magic))
      return fmt::format("this is {}, which Graft does not read; export its tables as edges.csv and nodes.csv", name);
  }
  if (ending == ".safetensors") return "these are weights; name a dataset here, and the weights with model.init_from";
  return "";
}

std::string describe_text(const fs::path& path, const std::string& head) {
  static const std::regex xml(R"re(^\s*<(\?xml|!doctype|!--|graphml|gexf|html|rdf:))re");
  static const std::regex gml(R"re((^|[\r\n])\s*graph\s*\[\s)re");
  static const std::regex pajek(R"re((^|[\r\n])\*vertices\s+\d)re");
  static const std::regex dot(R"re(^\s*(strict\s+)?(di)?graph(\s+[\w"]+)?\s*\{)re");
  static const std::regex node_link(R"re(^\s*\{[^]*("multigraph"\s*:\s*[tf]|"(nodes|links)"\s*:\s*\[\s*\{))re");
  const auto convertible = [&](const char* name, const char* format) {
    return fmt::format("this is {}, which Graft does not read; {}", name, conversion(path, format));
  };
  constexpr const char* kExport = "which Graft does not read; export its tables as edges.csv and nodes.csv";

  if (std::regex_search(head, xml)) {
    if (has_text(head, "<graphml") || ending_of(path) == ".graphml")
      return convertible("GraphML, a form of XML", "graphml");
    if (has_text(head, "<gexf") || ending_of(path) == ".gexf") return convertible("GEXF, a form of XML", "gexf");
    if (has_text(head, "<html")) return "this is a web page in HTML, and not the data; download the raw file";
    return fmt::format("this is XML, {}", kExport);
  }
  if (std::regex_search(head, gml)) return convertible("GML", "gml");
  if (std::regex_search(head, pajek)) return convertible("a Pajek network", "pajek");
  if (std::regex_search(head, dot)) return fmt::format("this is Graphviz's DOT, {}", kExport);
  if (head.starts_with("version https://git-lfs"))
    return "this is a Git LFS pointer, and not the data; run git lfs pull";
  if (std::regex_search(head, node_link)) return convertible("a graph in node-link JSON", "node-link");
  return "";
}

}  // namespace

std::optional<std::string> konect_kind(std::string_view head) {
  static const std::regex first_line(
      R"re(^%[ \t]*(sym|asym|bip)([ \t]+(\w*weighted|positive|\w*signed|dynamic))?[ \t]*([\r\n]|$))re");
  if (head.starts_with(kByteOrderMark)) head.remove_prefix(kByteOrderMark.size());
  const std::string start = lower_case(head.substr(0, 100));
  std::smatch match;
  return std::regex_search(start, match, first_line) ? std::optional(match.str(1)) : std::nullopt;
}

void refuse_foreign_file(const fs::path& path, std::string_view head) {
  constexpr std::size_t kTextBytes = 1024;
  head = head.substr(0, kHeadBytes);
  std::string message = describe_binary(path, head);
  if (head.starts_with(kByteOrderMark)) head.remove_prefix(kByteOrderMark.size());
  if (message.empty()) message = describe_text(path, lower_case(head.substr(0, kTextBytes)));
  if (!message.empty()) throw InputError({path}, message);
}

}  // namespace graft
