#include "common/rpc/discovery.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/async/thread_pool.h"
#include "common/base/address.h"

namespace postern::rpc {
namespace {

constexpr absl::Duration kLookUpInterval = absl::Seconds(2);
constexpr absl::Duration kEmptyResultRetryInterval = absl::Milliseconds(250);

using Addresses = std::set<std::string>;

bool IsDnsName(const std::string& address) {
  const std::string host(GetHost(address));
  in6_addr ignored{};
  return !address.starts_with("unix:") && host != "localhost" &&
         inet_pton(AF_INET, host.c_str(), &ignored) != 1 &&
         inet_pton(AF_INET6, host.c_str(), &ignored) != 1;
}

// Resolves `address`, blocking. Returns nullopt if the DNS query fails, and an
// empty set if the name has no records.
std::optional<Addresses> ResolveAddress(const std::string& address) {
  // A preloaded resolver, such as nss_wrapper, may not be thread-safe.
  static auto& mutex = *new std::mutex();
  const std::scoped_lock lock(mutex);
  const std::string port = address.substr(address.rfind(':') + 1);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* address_list = nullptr;
  const int error = getaddrinfo(std::string(GetHost(address)).c_str(), nullptr,
                                &hints, &address_list);
  if (error == EAI_NONAME || error == EAI_NODATA) return Addresses();
  if (error != 0) return std::nullopt;
  Addresses resolved_addresses;
  for (const addrinfo* entry = address_list; entry != nullptr;
       entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> ip{};
    getnameinfo(entry->ai_addr, entry->ai_addrlen, ip.data(), ip.size(),
                nullptr, 0, NI_NUMERICHOST);
    resolved_addresses.insert(entry->ai_family == AF_INET6
                                  ? absl::StrCat("[", ip.data(), "]:", port)
                                  : absl::StrCat(ip.data(), ":", port));
  }
  freeaddrinfo(address_list);
  return resolved_addresses;
}

}  // namespace

struct Discovery::Target {
  Target(EventLoop& loop, std::string target_address)
      : address(std::move(target_address)), timer(loop) {}

  const std::string address;
  Addresses replicas;
  Timer timer;
};

Discovery::Discovery(EventLoop& loop, const std::vector<std::string>& addresses,
                     Task on_change)
    : loop_(loop), on_change_(std::move(on_change)) {
  for (const std::string& address : addresses) {
    const auto& target =
        targets_.emplace_back(std::make_shared<Target>(loop, address));
    if (IsDnsName(address)) {
      StartLookup(target);
    } else {
      target->replicas = {address};
    }
  }
}

std::vector<std::string> Discovery::replicas() const {
  std::vector<std::string> addresses;
  for (const auto& target : targets_)
    addresses.insert(addresses.end(), target->replicas.begin(),
                     target->replicas.end());
  return addresses;
}

void Discovery::StartLookup(const std::shared_ptr<Target>& target) {
  ThreadPool::GetShared().Post([this, mailbox = loop_.mailbox(),
                                weak_target = std::weak_ptr(target),
                                address = target->address] {
    mailbox.Post(
        [this, weak_target, resolved_addresses = ResolveAddress(address)] {
          const std::shared_ptr<Target> locked_target = weak_target.lock();
          if (locked_target == nullptr) return;
          if (resolved_addresses.has_value() &&
              std::exchange(locked_target->replicas, *resolved_addresses) !=
                  *resolved_addresses)
            on_change_();
          locked_target->timer.Start(
              locked_target->replicas.empty() ? kEmptyResultRetryInterval
                                              : kLookUpInterval,
              [this, weak_target] { StartLookup(weak_target.lock()); });
        });
  });
}

}  // namespace postern::rpc
