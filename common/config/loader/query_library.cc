#include "common/config/loader/query_library.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/json/json.h"

namespace postern::config {
namespace {

namespace fs = std::filesystem;

absl::Status MakeFileError(const fs::path& file, absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(file.string(), ": ", cause));
}

absl::StatusOr<Json> ReadObject(const fs::path& file, FileReader read_file) {
  ASSIGN_OR_RETURN(std::string text, read_file(file));
  const absl::StatusOr<OrderedJson> json = ParseJsonFile(std::move(text));
  if (!json.ok()) return MakeFileError(file, json.status().message());
  if (!json->is_object()) return MakeFileError(file, "expected an object");
  return ParseJson(DumpJson(*json));
}

absl::Status CheckQuery(const fs::path& file, const Json& query) {
  static constexpr absl::string_view kTypes[] = {"string", "enum", "number",
                                                 "boolean", "identifier"};
  if (GetStringOrEmpty(GetMemberOrNull(query, "template")).empty())
    return MakeFileError(file, "\"template\" must be the SQL");
  for (const Json& parameter : GetMemberOrNull(query, "params")) {
    if (GetStringOrEmpty(GetMemberOrNull(parameter, "name")).empty() ||
        std::ranges::count(kTypes, GetStringOrEmpty(GetMemberOrNull(
                                       parameter, "type"))) == 0) {
      return MakeFileError(
          file,
          absl::StrCat("each of \"params\" needs a name, and one of the types ",
                       absl::StrJoin(kTypes, ", ")));
    }
    if (const RE2 pattern(ToText(parameter.value("pattern", Json(""))),
                          RE2::Quiet);
        !pattern.ok()) {
      return MakeFileError(file, "a pattern is not valid: " + pattern.error());
    }
  }
  return absl::OkStatus();
}

// Lists the JSON files under `directory`. Also passes each directory to
// `read_file`, so that a watcher detects new files.
absl::StatusOr<std::vector<fs::path>> ListFiles(const fs::path& directory,
                                                FileReader read_file) {
  read_file(directory).IgnoreError();
  std::vector<fs::path> files;
  std::error_code error;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(directory, error)) {
    if (entry.path().filename().string().starts_with('.')) continue;
    if (std::error_code ignored; entry.is_directory(ignored)) {
      ASSIGN_OR_RETURN(const std::vector<fs::path> nested_files,
                       ListFiles(entry, read_file));
      files.insert(files.end(), nested_files.begin(), nested_files.end());
    } else if (entry.path().extension() == ".json") {
      files.push_back(entry);
    }
  }
  if (error) return MakeFileError(directory, error.message());
  return files;
}

}  // namespace

absl::StatusOr<std::map<std::string, std::string>> ReadQueryLibrary(
    const std::string& directory, FileReader read_file) {
  absl::StatusOr<Json> index =
      ReadObject(fs::path(directory) / "index.json", read_file);
  if (absl::IsNotFound(index.status())) index = Json();
  RETURN_IF_ERROR(index.status());
  std::map<std::string, Json> summaries;
  for (const Json& entry : GetMemberOrNull(*index, "entries"))
    summaries[std::string(GetStringOrEmpty(GetMemberOrNull(entry, "id")))] =
        entry;

  const fs::path root = fs::path(directory) / "queries";
  ASSIGN_OR_RETURN(const std::vector<fs::path> files,
                   ListFiles(root, read_file));
  std::map<std::string, std::string> queries;
  for (const fs::path& file : files) {
    const std::string id = file.lexically_relative(root).replace_extension();
    if (!IsUtf8(id)) return MakeFileError(file, "its name is not UTF-8");
    ASSIGN_OR_RETURN(Json query, ReadObject(file, read_file));
    if (const Json& summary = summaries[id]; summary.is_object())
      query.insert(summary.begin(), summary.end());
    query["id"] = id;
    RETURN_IF_ERROR(CheckQuery(file, query));
    queries[id] = DumpJson(query);
  }
  return queries;
}

}  // namespace postern::config
