#ifndef POSTERN_COMMON_CONFIG_LOADER_ENVIRONMENT_H_
#define POSTERN_COMMON_CONFIG_LOADER_ENVIRONMENT_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace postern::config {

// The process's environment variables, with those of a ".env" file as a
// fallback.
class Environment {
 public:
  // Parses NAME=VALUE lines. An error includes the line number but not the
  // line's text.
  static absl::StatusOr<Environment> FromDotenv(absl::string_view text);

  std::optional<std::string> Get(const std::string& name) const;

  std::vector<std::string> ListFileVariables() const;

  // Replaces each @env('NAME') in `text`. A reference to an unset variable is
  // left unchanged, since it may be set only for another service.
  std::string Expand(absl::string_view text) const;

 private:
  std::map<std::string, std::string> file_variables_;
};

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_ENVIRONMENT_H_
