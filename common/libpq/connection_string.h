#ifndef POSTERN_COMMON_LIBPQ_CONNECTION_STRING_H_
#define POSTERN_COMMON_LIBPQ_CONNECTION_STRING_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace postern {

// The database address and credentials, including the password.
struct ConnectionSettings {
  // libpq's keywords and their values.
  std::map<std::string, std::string> keywords;
  int max_connections = 16;
  // Npgsql's Timezone. Empty for the database user's default.
  std::string time_zone;
  // The PATH of @file('PATH'), if used. Reread for each new connection.
  std::string file;
};

// Parses a libpq URI, a libpq keyword string or an Npgsql connection string.
// InvalidArgument gives the cause without including any of `text`.
absl::StatusOr<ConnectionSettings> ParseConnectionString(
    const std::string& text);

}  // namespace postern

#endif  // POSTERN_COMMON_LIBPQ_CONNECTION_STRING_H_
