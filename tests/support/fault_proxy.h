#ifndef POSTERN_TESTS_SUPPORT_FAULT_PROXY_H_
#define POSTERN_TESTS_SUPPORT_FAULT_PROXY_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace postern::test {

// A TCP proxy from a loopback port to a server, with fault injection.
// Thread-safe.
class FaultProxy {
 public:
  // `target` is "unix:PATH", or a port on loopback.
  explicit FaultProxy(std::string target);
  ~FaultProxy();

  int port() const { return port_; }

  // Drops the `count`th message from now, in either direction, and closes its
  // connection. If `is_persistent`, then closes all connections until
  // ClearFault().
  void FailAtMessage(int count, bool is_persistent);
  // Like FailAtMessage(), but drops the next request that contains `text`. If
  // `is_delivered`, forwards that request and drops its response.
  void FailAtText(std::string text, bool is_delivered, bool is_persistent);
  // Returns the number of messages from clients since the last call.
  int TakeRequestCount() { return request_count_.exchange(0); }
  // Disables fault injection. Returns true if the fault was triggered.
  bool ClearFault();

 private:
  struct Connection {
    std::array<int, 2> sockets;  // Client socket, server socket.
    bool should_drop_response = false;
  };

  void Serve();
  void Accept();
  // Forwards data from the socket at `source_index` to its peer. Returns false
  // if the connection must be closed.
  bool ForwardData(Connection& connection, size_t source_index);

  const std::string target_;
  const int listener_;
  int port_ = 0;
  std::vector<Connection> connections_;
  std::mutex mutex_;
  std::atomic<int> request_count_ = 0;
  int countdown_ = 0;
  std::string trigger_text_;
  bool is_delivered_ = false;
  bool is_persistent_ = false;
  bool is_triggered_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_SUPPORT_FAULT_PROXY_H_
