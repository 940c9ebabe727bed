#include "common/config/loader/loader.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/loader/entity_reader.h"
#include "common/config/loader/environment.h"
#include "common/config/loader/json_source_map.h"
#include "common/config/loader/node.h"
#include "common/config/loader/overlay.h"
#include "common/config/loader/query_library.h"
#include "common/config/loader/runtime_reader.h"
#include "common/config/role_order.h"
#include "common/config/tool_id.h"
#include "common/config/widening.h"
#include "common/crypto/crypto.h"
#include "common/json/json.h"
#include "common/json/json_text.h"

namespace postern::config {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDesktopResponseKb = 128;
constexpr size_t kVersionDigits = 24;

absl::Status MakeConfigError(const std::string& files,
                             absl::string_view problems) {
  return absl::InvalidArgumentError(
      absl::StrCat("Cannot use ", files, ":\n", problems));
}

// A parsed config file.
struct ParsedFile {
  std::string name;
  OrderedJson json;
  JsonSourceMap source_map;
};

// Returns "FILE:LINE" of `key` in the last of `layers` that contains it, or
// else of its nearest ancestor in the first layer.
std::string GetSourceLocation(absl::string_view key,
                              const std::vector<ParsedFile>& layers) {
  const ParsedFile* file = &layers.front();
  for (const ParsedFile& layer : layers) {
    if (layer.source_map.Find(key).second) file = &layer;
  }
  return absl::StrCat(file->name, ":", file->source_map.Find(key).first->line);
}

// Returns the policy sections of `file`, with sorted keys. The other sections
// may contain secrets.
Json ExtractPolicySections(Json file) {
  Json rules = Json::object();
  for (const char* path :
       {"/entities", "/autoentities", "/data-source-files", "/runtime/mcp",
        "/runtime/roles", "/runtime/limits", "/runtime/pagination",
        "/runtime/rest", "/runtime/host"}) {
    if (const Json::json_pointer pointer(path); file.contains(pointer))
      rules[pointer] = std::move(file[pointer]);
  }
  return rules;
}

fs::path GetOverlayPath(fs::path path, const std::string& environment_name) {
  return path.replace_extension(environment_name + ".json");
}

void SetRules(std::string json, Config& config) {
  config.digest = Sha256Hex(json);
  config.rules_json = std::move(json);
}

// Parses `text` as one of `names` into `value`. Does nothing if `text` is
// empty.
template <typename Value>
absl::Status ApplyChoice(const char* flag, const std::string& text,
                         absl::Span<const absl::string_view> names,
                         Value& value) {
  if (text.empty()) return absl::OkStatus();
  const auto* name = std::find(names.begin(), names.end(), text);
  if (name == names.end())
    return absl::InvalidArgumentError(
        absl::StrCat("Unknown ", flag, " ", Quote(text), ".",
                     FormatSuggestionOrList(text, names)));
  value = static_cast<Value>(name - names.begin());
  return absl::OkStatus();
}

class Loader {
 public:
  Loader(FileReader read_file, bool is_for_editing)
      : read_file_(read_file), is_for_editing_(is_for_editing) {}

  absl::StatusOr<Config> Load(const fs::path& path) && {
    const fs::path env_path = fs::path(path).replace_filename(".env");
    absl::StatusOr<std::string> env_text = read_file_(env_path);
    const bool has_env_file = env_text.ok();
    // Python's virtual environments are often directories of this name.
    if (absl::IsNotFound(env_text.status()) ||
        absl::IsFailedPrecondition(env_text.status())) {
      env_text = "";
    }
    RETURN_IF_ERROR(env_text.status());
    absl::StatusOr<Environment> environment =
        Environment::FromDotenv(*env_text);
    if (!environment.ok())
      return MakeConfigError(path,
                             absl::StrCat(env_path.string(), ": ",
                                          environment.status().message()));
    environment_ = *std::move(environment);

    RETURN_IF_ERROR(AddFile(path, /*is_root=*/true));
    if (const std::string name = GetEnvironmentName();
        !name.empty() && !has_overlay_ && !is_for_editing_) {
      problems_.push_back(absl::StrCat(
          GetOverlayPath(path, name).string(), ": DAB_ENVIRONMENT is ",
          Quote(name),
          ", but this overlay does not exist. Create it, with {} if it changes "
          "nothing, or unset the variable."));
    }
    if (!problems_.empty())
      return MakeConfigError(path, absl::StrJoin(problems_, "\n"));
    if (has_env_file)
      config_.env_file_variable_names = environment_.ListFileVariables();
    if (!config_.query_library.empty()) {
      const fs::path directory = path.parent_path() / config_.query_library;
      absl::StatusOr<std::map<std::string, std::string>> queries =
          ReadQueryLibrary(directory, read_file_);
      if (!queries.ok())
        return MakeConfigError(directory, queries.status().message());
      config_.queries = *std::move(queries);
    }
    config_.path = path;
    OrderRoles(config_);
    const std::string rules = ToJsonArray(rules_);
    SetRules(
        JsonObjectWriter()
            .AddRaw("files", rules)
            .AddString("expanded_sha256", Sha256Hex(environment_.Expand(rules)))
            .Finish(),
        config_);
    // Not expanded: a variable may be set for one service only.
    config_.version =
        Sha256Hex(absl::StrCat(files_text_, *env_text,
                               absl::StrJoin(config_.queries, "",
                                             absl::PairFormatter(""))))
            .substr(0, kVersionDigits);
    return std::move(config_);
  }

 private:
  absl::StatusOr<ParsedFile> ParseFile(const fs::path& path) {
    ASSIGN_OR_RETURN(const std::string text, read_file_(path));
    absl::StatusOr<OrderedJson> json = ParseJsonFile(text);
    if (!json.ok())
      return MakeConfigError(
          path, absl::StrCat(path.string(), ": ", json.status().message()));
    return ParsedFile{path, *std::move(json), JsonSourceMap::FromText(text)};
  }

  std::string GetEnvironmentName() const {
    return environment_.Get("DAB_ENVIRONMENT").value_or("");
  }

  // Parses the file at `path` and its overlay, if any.
  absl::StatusOr<std::vector<ParsedFile>> ParseLayers(const fs::path& path) {
    std::vector<ParsedFile> layers;
    ASSIGN_OR_RETURN(layers.emplace_back(), ParseFile(path));
    const std::string name = GetEnvironmentName();
    if (name.empty()) return layers;
    absl::StatusOr<ParsedFile> overlay = ParseFile(GetOverlayPath(path, name));
    if (absl::IsNotFound(overlay.status())) return layers;
    ASSIGN_OR_RETURN(layers.emplace_back(), std::move(overlay));
    has_overlay_ = true;
    return layers;
  }

  absl::Status AddFile(const fs::path& path, bool is_root) {
    ASSIGN_OR_RETURN(std::vector<ParsedFile> layers, ParseLayers(path));
    OrderedJson json = std::move(layers.front().json);
    Node::Context context{environment_, is_for_editing_};
    if (layers.size() > 1)
      context.problems = MergeOverlay(layers.back().json, json);
    const size_t first_entity_index = config_.entities.size();
    const Node root(json, context);
    const std::vector<std::string> children =
        root["data-source-files"].ReadStrings();
    ReadRoot(root, is_root ? kDefaultProvider : path.stem().string(), is_root);
    if (root["runtime"].is_present()) {
      OrderedJson runtime_file = {{"runtime", json["runtime"]}};
      if (is_root) {
        root_runtime_file_ = std::move(runtime_file);
      } else if (problems_.empty()) {
        CheckChildRuntime(std::move(runtime_file), context);
      }
    }
    std::set<std::string> reported_problems;
    for (const std::string& problem : context.problems) {
      if (!reported_problems.insert(problem).second) continue;
      problems_.push_back(absl::StrCat(
          GetSourceLocation(problem.substr(0, problem.find(": ")), layers),
          ": ", problem));
    }
    for (size_t i = first_entity_index; i < config_.entities.size(); ++i)
      config_.entities[i].source_location =
          GetSourceLocation("entities." + config_.entities[i].name, layers);
    ASSIGN_OR_RETURN(Json sorted_json, ParseJson(DumpJson(json)));
    files_text_ += DumpJson(sorted_json);
    rules_.push_back(DumpJson(ExtractPolicySections(std::move(sorted_json))));

    for (const std::string& child : children) {
      const fs::path child_path =
          (path.parent_path() / child).lexically_normal();
      if (!child_paths_.insert(child_path).second) {
        return MakeConfigError(
            path, absl::StrCat(GetSourceLocation("data-source-files", layers),
                               ": data-source-files: ", Quote(child),
                               " is included twice."));
      }
      const absl::Status status = AddFile(child_path, /*is_root=*/false);
      if (!absl::IsNotFound(status)) {
        RETURN_IF_ERROR(status);
      } else {
        config_.warnings.push_back(
            absl::StrCat(status.message(), " It is skipped."));
      }
    }
    return absl::OkStatus();
  }

  // Reports each restriction in `child` that the root file lacks, since only
  // the root file's "runtime" applies. `child` contains only that member.
  void CheckChildRuntime(OrderedJson child, Node::Context& context) const {
    // `dab init` writes a provider into every file, and it restricts nothing
    // without "jwt" or "api-keys".
    if (const OrderedJson::json_pointer provider(
            "/runtime/host/authentication/provider");
        child.contains(provider))
      child[provider] = nullptr;
    OrderedJson merged = root_runtime_file_;
    MergeOverlay(child, merged);  // A null sets nothing here.
    Config merged_config;
    ReadRuntime(Node(merged, context)["runtime"], merged_config);
    for (const std::string& line :
         ListRuntimeWidenings(merged_config, config_)) {
      context.problems.push_back(absl::StrCat(
          line.substr(0, line.find(": ")),
          ": Only the top file's \"runtime\" applies, and it lacks this "
          "restriction. Move the key there, or remove it."));
    }
  }

  void ReadRoot(const Node& root, const std::string& provider, bool is_root) {
    root.ExpectKeys({"$schema", "data-source", "data-source-files", "runtime",
                     "entities", "autoentities", "azure-key-vault"});
    if (is_root) ReadRuntime(root["runtime"], config_);
    const auto entities = root["entities"].GetMembers();
    const auto patterns = root["autoentities"].GetMembers();
    if (root["data-source"].is_present() ||
        !root["data-source-files"].is_present() || !entities.empty() ||
        !patterns.empty()) {
      ReadDataSource(root["data-source"], provider);
    }
    for (const auto& [name, node] : entities) {
      Entity& entity = config_.entities.emplace_back(ReadEntity(name, node));
      entity.provider = provider;
      if (!entity_names_.insert(name).second) {
        node.ReportError(
            "Another file has an entity of this name. Rename one.");
      }
      CheckToolName(entity.custom_tool, node);
    }
    for (const auto& [name, node] : patterns) {
      config_.entity_patterns.push_back(ReadEntityPattern(name, node));
      config_.entity_patterns.back().prototype.provider = provider;
    }
  }

  void ReadDataSource(const Node& source, const std::string& provider) {
    source.ExpectKeys(
        {"database-type", "connection-string", "options", "health"});
    source["database-type"].ReadChoice({"postgresql"});
    std::string text;
    if (provider == kDefaultProvider)
      text = environment_.Get("DAB_CONNSTRING").value_or("");
    const std::string variable =
        text.empty() ? source["connection-string"].GetFirstVariable()
                     : "DAB_CONNSTRING";
    config_.connection_origins[provider] =
        variable.empty() ? "inline" : "env:" + variable;
    if (text.empty()) text = source["connection-string"].ReadUncheckedString();
    if (text.empty())
      source["connection-string"].ReportError("A value is required.");
    if (!config_.connection_strings.emplace(provider, text).second) {
      source.ReportError(
          absl::StrCat("A data source is named after its file, and ",
                       Quote(provider), " is taken. Rename the file."));
    }
  }

  void CheckToolName(const std::string& name, const Node& entity) {
    if (!name.empty() &&
        (!tool_names_.insert(name).second || FindToolId(name).has_value())) {
      entity.ReportError(absl::StrCat("Another tool is named ", Quote(name),
                                      ". Rename the entity."));
    }
  }

  const FileReader read_file_;
  const bool is_for_editing_;
  bool has_overlay_ = false;
  OrderedJson root_runtime_file_ = OrderedJson::object();
  Environment environment_;
  Config config_;
  std::vector<std::string> problems_;
  std::string files_text_;
  std::vector<std::string> rules_;
  std::set<std::string> child_paths_;
  std::set<std::string> entity_names_;
  std::set<std::string> tool_names_;
};

}  // namespace

absl::StatusOr<Config> LoadConfig(const std::string& path,
                                  FileReader read_file) {
  return Loader(read_file, /*is_for_editing=*/false).Load(path);
}

absl::StatusOr<Config> LoadConfigForEditing(const std::string& path,
                                            FileReader read_file) {
  return Loader(read_file, /*is_for_editing=*/true).Load(path);
}

Config MakeWholeDatabaseConfig(const std::string& dsn) {
  Config config{.version = "no config",
                .connection_strings = {{kDefaultProvider, dsn}},
                .connection_origins = {{kDefaultProvider, "inline"}},
                .exposes_whole_database = true};
  for (const ToolId tool : ListToolIds(ToolFamily::kSql))
    config.enabled_sql_tools.insert(tool);
  config.limits.max_response_kb = kDesktopResponseKb;
  SetRules(R"({"whole_database":true})", config);
  return config;
}

absl::Status ApplyOverrides(const Overrides& flags, Config& config) {
  if (flags.mode.empty() && flags.approval.empty()) return absl::OkStatus();
  Mode highest_mode = Mode::kFullAccess;
  Approval lowest_approval = Approval::kClient;
  RETURN_IF_ERROR(
      ApplyChoice("--mode", flags.mode, GetModeNames(), highest_mode));
  RETURN_IF_ERROR(ApplyChoice("--approval", flags.approval, GetApprovalNames(),
                              lowest_approval));
  if (!flags.mode.empty() && config.has_explicit_mode &&
      config.mode < highest_mode) {
    config.warnings.push_back(absl::StrCat(
        "The mode stays ", GetModeName(config.mode),
        ", as --mode cannot raise runtime.mcp.mode. Change that key instead."));
  } else if (!flags.mode.empty()) {
    config.mode = highest_mode;
  }
  config.approval = std::max(config.approval, lowest_approval);
  for (Role& role : config.roles) {
    if (role.mode.has_value()) role.mode = std::min(*role.mode, highest_mode);
    if (role.approval.has_value())
      role.approval = std::max(*role.approval, lowest_approval);
  }
  OrderRoles(config);
  config.overrides = flags;
  SetRules(JsonObjectWriter()
               .AddOptionalString("mode_flag", flags.mode)
               .AddOptionalString("approval_flag", flags.approval)
               .AddRaw("config", config.rules_json)
               .Finish(),
           config);
  return absl::OkStatus();
}

}  // namespace postern::config
