#include "tests/support/gateway.h"

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "common/json/json.h"
#include "re2/re2.h"
#include "tests/support/database.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

StringList ConcatLists(StringList first, const StringList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Sets TZ to a non-UTC zone to expose values that depend on the process time
// zone.
StringList MakeEnvironment() {
  return {absl::StrCat("POSTERN_TOKEN=", kToken), "TZ=Asia/Tokyo"};
}

std::string ReplacePath(const std::string& url, const std::string& path) {
  return url.substr(0, url.rfind('/')) + path;
}

}  // namespace

std::vector<Json> ExportAuditRecords(const StringList& flags) {
  Process exporter(ConcatLists({kPosternPath, "audit", "export"}, flags));
  if (exporter.Wait() != 0) throw std::runtime_error(exporter.errors());
  std::vector<Json> records;
  for (const absl::string_view line :
       absl::StrSplit(exporter.output(), '\n', absl::SkipEmpty())) {
    if (Json record = ParseJson(line).value(); record["phase"] != "review")
      records.push_back(std::move(record));
  }
  return records;
}

std::string WaitForUrl(Process& server) {
  WaitUntil([&] {
    return server.HasExited() || absl::StrContains(server.output(), "/mcp\n");
  });
  const std::string output = server.output();
  const size_t start = output.find("http://");
  if (start == std::string::npos) throw std::runtime_error(server.errors());
  return output.substr(start, output.find('\n', start) - start);
}

std::string BuildConfigJson(const Database& database,
                            const std::string& runtime,
                            const std::string& entities) {
  return absl::StrCat(
      R"({"data-source": {"database-type": "postgresql", "connection-string": ")",
      database.GetDsn(), R"("}, "runtime": )", runtime, R"(, "entities": )",
      entities, "}");
}

Gateway::Gateway(const Database& database, const StringList& flags)
    : Gateway("", ConcatLists({"--dsn", database.GetDsn()}, flags)) {}

Gateway::Gateway(const std::string& config, const StringList& flags,
                 const std::string& shared_state_dir)
    : state_dir_(shared_state_dir.empty() ? directory_.path() + "/state"
                                          : shared_state_dir) {
  StringList command = {kPosternPath, "serve",       "--port",
                        "0",          "--state-dir", state_dir()};
  if (!config.empty()) {
    command = ConcatLists(command,
                          {"-c", directory_.Write("dab-config.json", config)});
  }
  process_ =
      std::make_unique<Process>(ConcatLists(command, flags), MakeEnvironment());
  url = WaitForUrl(*process_);
  token = kToken;
}

std::string Gateway::GetUrl(const std::string& path) const {
  return ReplacePath(url, path);
}

std::vector<Json> Gateway::ReadAuditRecords() const {
  return ExportAuditRecords({"--state-dir", state_dir()});
}

SeparateServices::SeparateServices(const Database& database,
                                   const std::string& mode) {
  flags_["policy"] = {"--mode", mode};
  token = kToken;
  StartAll({"--dsn", database.GetDsn()}, {"--no-config"},
           [](const auto&, const auto& address) { return address; });
}

SeparateServices::SeparateServices(const std::string& config,
                                   const AddressMapper& map_address) {
  const StringList config_flags = {"-c",
                                   directory_.Write("dab-config.json", config)};
  flags_["audit"] = config_flags;
  StartAll(config_flags, config_flags, map_address);
}

void SeparateServices::StartAll(const StringList& executor_flags,
                                const StringList& common_flags,
                                const AddressMapper& map_address) {
  flags_["audit"] = ConcatLists(flags_["audit"], {"--state-dir", state_dir()});
  flags_["executor"] = executor_flags;
  flags_["policy"] = ConcatLists(ConcatLists(flags_["policy"], common_flags),
                                 {"--executor", GetAddress("executor")});
  flags_["edge"] = ConcatLists(
      common_flags,
      {"--port", absl::StrCat(FindFreePort()), "--state-dir", state_dir()});
  for (const std::string name : {"audit", "executor", "policy"}) {
    flags_[name] = ConcatLists(flags_[name], {"--listen", GetAddress(name)});
    flags_["edge"] = ConcatLists(
        flags_["edge"], {"--" + name, map_address(name, GetAddress(name))});
    Start(name);
  }
  Start("edge");
}

StringList SeparateServices::GetAuditFlags() const {
  return {"--state-dir", state_dir(), "-c",
          directory_.path() + "/dab-config.json"};
}

void SeparateServices::Start(const std::string& name) {
  services_[name] = std::make_unique<Process>(
      ConcatLists({"programs/postern-" + name}, flags_.at(name)),
      MakeEnvironment());
  if (name == "edge") {
    url = WaitForUrl(service(name));
  } else if (!WaitUntil([&] {
               return std::filesystem::exists(directory_.path() + "/" + name);
             })) {
    throw std::runtime_error(service(name).errors());
  }
}

void SeparateServices::Kill(const std::string& name) {
  service(name).Signal(SIGKILL);
  service(name).Wait();
}

void SeparateServices::ReplaceFlag(const std::string& name,
                                   const std::string& flag,
                                   const std::string& value) {
  *(std::ranges::find(flags_.at(name), flag) + 1) = value;
}

std::string SeparateServices::GetAddress(const std::string& name) const {
  return absl::StrCat("unix:", directory_.path(), "/", name);
}

int SeparateServices::GetReadinessStatus() const {
  return SendHttpRequest("GET", ReplacePath(url, "/readyz")).status;
}

int ReadCacheHitCount(int admin_port) {
  const std::string metrics =
      SendHttpRequest("GET",
                      absl::StrCat("http://127.0.0.1:", admin_port, "/metrics"))
          .body;
  int count = 0;
  RE2::PartialMatch(
      metrics, R"(postern_decisions_total\{planned="before"\} (\d+))", &count);
  return count;
}

StdioSession::StdioSession(const StringList& flags)
    : process_(std::make_unique<Process>(ConcatLists(
          {kPosternPath, "stdio", "--state-dir", directory_.path()}, flags))) {}

void StdioSession::Send(const Json& message) {
  process_->Write(message.dump() + "\n");
}

Json StdioSession::Receive() {
  std::string pending_output;
  if (!WaitUntil([&] {
        pending_output = process_->output().substr(read_bytes_);
        return absl::StrContains(pending_output, '\n');
      })) {
    throw std::runtime_error("Timed out waiting for a response on stdout: " +
                             process_->errors());
  }
  pending_output.resize(pending_output.find('\n') + 1);
  read_bytes_ += pending_output.size();
  return Json::parse(pending_output);
}

ToolReply StdioSession::Call(const std::string& tool, const Json& arguments) {
  Send(MakeModernRequest("tools/call",
                         {{"name", tool}, {"arguments", arguments}}));
  return {Receive()};
}

std::vector<Json> StdioSession::ReadAuditRecords() const {
  return ExportAuditRecords({"--state-dir", directory_.path()});
}

}  // namespace postern::test
