#ifndef POSTERN_TESTS_SUPPORT_GATEWAY_H_
#define POSTERN_TESTS_SUPPORT_GATEWAY_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/json/json.h"
#include "tests/support/database.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {

inline constexpr char kPosternPath[] = "programs/postern";
inline constexpr char kToken[] = "test-token";

// Returns the records that `postern audit export` prints with `flags`,
// excluding those of phase "review".
std::vector<Json> ExportAuditRecords(const StringList& flags);

// Waits until `server` prints its MCP URL, and returns the URL. Throws if
// `server` exits first.
std::string WaitForUrl(Process& server);

// Returns the JSON text of a config for `database` with the given `runtime` and
// `entities` members.
std::string BuildConfigJson(const Database& database,
                            const std::string& runtime,
                            const std::string& entities);

// A `postern serve` process and an MCP client connected to it.
class Gateway : public McpClient {
 public:
  // Starts the server with --dsn for `database`.
  explicit Gateway(const Database& database, const StringList& flags = {});
  // Starts the server with a config file that contains `config`. If `config` is
  // empty, passes neither -c nor --dsn.
  explicit Gateway(const std::string& config, const StringList& flags = {},
                   const std::string& shared_state_dir = "");

  Process& process() { return *process_; }
  // Returns the directory that contains dab-config.json.
  const TempDirectory& directory() const { return directory_; }
  const std::string& state_dir() const { return state_dir_; }
  std::string GetUrl(const std::string& path) const;
  std::vector<Json> ReadAuditRecords() const;

 private:
  TempDirectory directory_;
  std::string state_dir_;
  std::unique_ptr<Process> process_;
};

// Runs the four services as separate processes without a supervisor.
class SeparateServices : public McpClient {
 public:
  // Maps a service's listen address to the address that the edge connects to.
  using AddressMapper = std::function<std::string(const std::string& name,
                                                  const std::string& address)>;

  SeparateServices(const Database& database, const std::string& mode);
  // Starts the services with a config file that contains `config`.
  explicit SeparateServices(
      const std::string& config,
      const AddressMapper& map_address = [](const auto&, const auto& address) {
        return address;
      });

  // `name` is "audit", "executor", "policy" or "edge".
  Process& service(const std::string& name) { return *services_.at(name); }
  void Start(const std::string& name);
  void Kill(const std::string& name);
  // Changes the value that `flag` has when the service next starts.
  void ReplaceFlag(const std::string& name, const std::string& flag,
                   const std::string& value);
  std::string GetAddress(const std::string& name) const;
  std::string state_dir() const { return directory_.path() + "/state"; }
  // Returns the flags for `postern audit`. Requires a config file.
  StringList GetAuditFlags() const;
  // Returns the HTTP status of /readyz.
  int GetReadinessStatus() const;

 private:
  // Starts all services. `executor_flags` and `common_flags` select the config
  // source.
  void StartAll(const StringList& executor_flags,
                const StringList& common_flags,
                const AddressMapper& map_address);

  TempDirectory directory_;
  std::map<std::string, StringList> flags_;
  std::map<std::string, std::unique_ptr<Process>> services_;
};

// A `postern stdio` process.
class StdioSession {
 public:
  explicit StdioSession(const StringList& flags);

  Process& process() { return *process_; }
  const std::string& state_dir() const { return directory_.path(); }
  void Send(const Json& message);
  // Waits for the next line of stdout and parses it as JSON.
  Json Receive();
  ToolReply Call(const std::string& tool, const Json& arguments);
  std::vector<Json> ReadAuditRecords() const;

 private:
  TempDirectory directory_;
  std::unique_ptr<Process> process_;
  size_t read_bytes_ = 0;
};

// Returns the number of calls that were decided by a plan template, from the
// metrics on `admin_port`.
int ReadCacheHitCount(int admin_port);

}  // namespace postern::test

#endif  // POSTERN_TESTS_SUPPORT_GATEWAY_H_
