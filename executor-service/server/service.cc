#include "executor-service/server/service.h"

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/async/event_loop.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/loader/reloader.h"
#include "common/config/version_cache.h"
#include "common/libpq/connection_string.h"
#include "common/rpc/methods.h"
#include "common/rpc/server.h"
#include "common/server/service.h"
#include "executor-service/server/data_source.h"
#include "executor-service/server/reconnect.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {
namespace {

absl::Status MakeDatabaseUnavailableError(const std::string& provider,
                                          absl::string_view cause) {
  return absl::UnavailableError(absl::StrCat(
      "Cannot use the database",
      provider == config::kDefaultProvider ? "" : " of " + Quote(provider),
      ": ", cause));
}

class ExecutorService : public Service {
 public:
  ExecutorService() {
    server_.Handle(v1::kExecute,
                   [this](v1::Plan plan, const rpc::Responder& responder) {
                     Execute(std::move(plan), responder);
                   });
    server_.Handle(v1::kGetCatalog, [this](const v1::GetCatalogRequest& request,
                                           const rpc::Responder& responder) {
      GetCatalog(request, responder);
    });
    server_.Handle(v1::kCheckDatabase,
                   [this](const v1::CheckDatabaseRequest& request,
                          const rpc::Responder& responder) {
                     CheckDatabase(request, responder);
                   });
    server_.Handle(v1::kReloadCredentials,
                   [this](const v1::ReloadCredentialsRequest& request,
                          const rpc::Responder& responder) {
                     ReloadCredentials(request, responder);
                   });
    loop_.Start();
  }

  ~ExecutorService() override {
    server_.Shutdown();
    loop_.Stop();
  }

  absl::Status GetHealthStatus() override { return server_.GetHealthStatus(); }

  absl::Status Start(const config::Config& config,
                     const GrpcServerOptions& server_options) {
    absl::Status initial_load_status;
    loop_.Await([&](Task on_done) {
      on_initial_load_ = [&, on_done = std::move(on_done)]() mutable {
        initial_load_status = reloader_.status();
        reloader_.Watch(config);
        on_done();
      };
      reloader_.Propose(config);
    });
    RETURN_IF_ERROR(initial_load_status);
    return server_.Listen(server_options);
  }

 private:
  void Execute(v1::Plan plan, const rpc::Responder& responder) {
    if (!plan.has_session())
      return responder.Fail(absl::InvalidArgumentError(
          "Plan.session is not set. Run the same version of each service."));
    const Providers* providers =
        versions_.Find(plan.session().config_version());
    if (providers == nullptr || !providers->contains(plan.session().provider()))
      return responder.Fail(MakeConfigUnavailableError());
    DataSource& source = *providers->at(plan.session().provider());
    source.Execute(std::move(plan), responder);
  }

  void GetCatalog(const v1::GetCatalogRequest& request,
                  const rpc::Responder& responder) {
    const Providers* providers = versions_.Find(request.config_version());
    if (providers == nullptr)
      return responder.Fail(MakeConfigUnavailableError());
    v1::GetCatalogResponse response;
    for (const auto& [name, source] : *providers) {
      *response.mutable_fingerprint() +=
          source->schema()->catalog().fingerprint();
    }
    if (response.fingerprint() != request.fingerprint()) {
      for (const auto& [name, source] : *providers) {
        (*response.mutable_catalogs())[name] = source->schema()->catalog();
      }
    }
    responder.Send(response);
  }

  void CheckDatabase(const v1::CheckDatabaseRequest& request,
                     const rpc::Responder& responder) {
    const absl::Status status = CheckDatabases(request.config_version());
    status.ok() ? responder.Send(v1::CheckDatabaseResponse())
                : responder.Fail(status);
  }

  void ReloadCredentials(const v1::ReloadCredentialsRequest& request,
                         const rpc::Responder& responder) {
    const Providers* providers = versions_.Find(request.config_version());
    if (providers == nullptr)
      return responder.Fail(MakeConfigUnavailableError());
    ReconnectProviders(*providers, request, responder);
  }

  absl::Status CheckDatabases(const std::string& config_version) {
    const Providers* providers = versions_.Find(config_version);
    if (providers == nullptr) return MakeConfigUnavailableError();
    for (const auto& [name, source] : *providers) {
      if (!source->last_poll_status()->ok())
        return absl::UnavailableError("The database is not reachable.");
    }
    return absl::OkStatus();
  }

  absl::Status MakeConfigUnavailableError() const {
    return reloader_.MakeUnavailableError("executor");
  }

  // Opens the data sources of `config`, reusing any that are already open.
  absl::StatusOr<std::shared_ptr<Providers>> OpenProviders(
      const config::Config& config) {
    auto providers = std::make_shared<Providers>();
    for (const auto& [provider, connection_string] :
         config.connection_strings) {
      const absl::StatusOr<ConnectionSettings> settings =
          ParseConnectionString(connection_string);
      if (!settings.ok())
        return MakeDatabaseUnavailableError(provider,
                                            settings.status().message());
      std::shared_ptr<DataSource>& source = sources_[connection_string];
      if (source == nullptr) {
        source = std::make_shared<DataSource>(loop_, *settings,
                                              [this] { OnPoll(); });
      }
      providers->emplace(provider, source);
    }
    return providers;
  }

  // Activates the candidate config once the catalogs of all its data sources
  // are loaded.
  void OnPoll() {
    loop_.Defer([this] {
      std::erase_if(sources_, [](const auto& entry) {
        return entry.second.use_count() == 1 && entry.second->idle();
      });
    });
    if (!AdvanceCandidate()) return;
    if (Task task = std::exchange(on_initial_load_, nullptr)) task();
  }

  // Returns false while a data source of the candidate awaits its first poll.
  bool AdvanceCandidate() {
    if (reloader_.candidate() == nullptr) return true;
    for (const auto& [provider, source] : *reloader_.candidate()) {
      if (!source->last_poll_status().has_value()) return false;
      if (source->schema() != nullptr) continue;
      reloader_.Postpone(MakeDatabaseUnavailableError(
          provider, absl::StrCat(source->last_poll_status()->message(),
                                 "\nCheck the connection string.")));
      return true;
    }
    versions_.Add(reloader_.candidate_version(), reloader_.Activate());
    return true;
  }

  EventLoop loop_;
  // Keyed by connection string, so that config versions share data sources.
  std::map<std::string, std::shared_ptr<DataSource>> sources_;
  config::VersionCache<Providers> versions_{loop_};
  config::Reloader<Providers> reloader_{
      loop_,
      [this](const config::Config& config) { return OpenProviders(config); },
      [this] { OnPoll(); }};
  Task on_initial_load_;
  rpc::Server server_{loop_,
                      [this] { return CheckDatabases(versions_.newest()); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Service>> StartService(
    const config::Config& config, const GrpcServerOptions& server_options) {
  auto service = std::make_unique<ExecutorService>();
  RETURN_IF_ERROR(service->Start(config, server_options));
  return service;
}

}  // namespace postern::executor
