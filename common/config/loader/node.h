#ifndef POSTERN_COMMON_CONFIG_LOADER_NODE_H_
#define POSTERN_COMMON_CONFIG_LOADER_NODE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/config/loader/environment.h"
#include "nlohmann/json_fwd.hpp"

namespace postern::config {

// A config value with its key path. Errors are appended to a shared list and
// reading continues with a default, so that one run reports every error. Null
// is treated as absent.
class Node {
 public:
  using Names = absl::Span<const absl::string_view>;

  // State shared by the nodes of one file.
  struct Context {
    const Environment& environment;
    // If true, an unset variable is not an error.
    bool allows_unset_variables = false;
    // Each has the format "KEY: TEXT".
    std::vector<std::string> problems;
  };

  // The root of a file. The references must outlive it and all its children.
  Node(const nlohmann::ordered_json& json, Context& context)
      : json_(&json), context_(&context) {}

  bool is_present() const;
  bool is_object() const;
  bool is_array() const;

  Node operator[](absl::string_view key) const;
  // Sorted by key, so that nothing depends on the order in the file.
  std::vector<std::pair<std::string, Node>> GetMembers() const;
  std::vector<Node> GetItems() const;

  // Reports an error if the value is not an object, and for each key that is
  // not in `allowed_keys`.
  void ExpectKeys(Names allowed_keys) const;

  // Each expands @env('NAME'), reports a variable that is not set, and returns
  // `fallback` if the value is absent.
  std::string ReadString(absl::string_view fallback = "") const;
  bool ReadBool(bool fallback) const;
  int64_t ReadInteger(int64_t fallback, int64_t min, int64_t max) const;

  std::string ReadRequiredString() const;
  // Like ReadString(), but leaves a reference to an unset variable unchanged.
  // Used for descriptions, and for secrets that only one service has and
  // validates.
  std::string ReadUncheckedString() const;
  std::vector<std::string> ReadStrings() const;
  // Returns the text of a string, number or boolean.
  std::string ReadScalarText() const;
  // Returns the NAME of a string's first @env('NAME'), or an empty string.
  std::string GetFirstVariable() const;
  // Returns the value as JSON text, or an empty string if it is absent.
  std::string ReadJsonText() const;
  // Returns the index of the value in `names`, ignoring case.
  std::optional<size_t> ReadChoice(Names names) const;

  // `problem` is one or more sentences.
  void ReportError(absl::string_view problem) const;

 private:
  Node MakeChild(const nlohmann::ordered_json& json,
                 absl::string_view path_segment) const;

  // Returns true if the value is a string that still holds a reference after
  // expansion, and reports that.
  bool CheckUnresolved() const;

  const nlohmann::ordered_json* json_;
  std::string path_;
  Context* context_;
};

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_NODE_H_
