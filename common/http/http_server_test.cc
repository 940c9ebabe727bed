#include "common/http/http_server.h"

#include <csignal>
#include <cstddef>
#include <fstream>
#include <future>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/async/event_loop.h"
#include "common/base/limits.h"
#include "common/http/http_listener.h"
#include "common/http/http_message.h"
#include "gtest/gtest.h"
#include "openssl/pem.h"
#include "openssl/ssl.h"
#include "openssl/x509.h"

namespace postern {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free_all)>;
using Responder = std::shared_ptr<HttpResponder>;

constexpr char kGetRequest[] = "GET / HTTP/1.1\r\n\r\n";
constexpr char kEventStreamHead[] =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: "
    "no-cache\r\nX-Accel-Buffering: no\r\nTransfer-Encoding: chunked\r\n\r\n";

// Writes a self-signed tls.crt and its tls.key.
void WriteKeyPair(const std::string& directory, int serial_number) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(),
                                                                X509_free);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate.get()), serial_number);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());
  const auto open_file = [&](const char* name) {
    return Bio(BIO_new_file((directory + name).c_str(), "w"), BIO_free_all);
  };
  PEM_write_bio_X509(open_file("/tls.crt").get(), certificate.get());
  PEM_write_bio_PrivateKey(open_file("/tls.key").get(), key.get(), nullptr,
                           nullptr, 0, nullptr, nullptr);
}

// A blocking client connection.
class Client {
 public:
  explicit Client(const HttpListener& listener)
      : bio_(BIO_new_connect(listener.GetAuthority().c_str()), BIO_free_all) {
    if (listener.tls.has_value()) {
      SSL_CTX* context = SSL_CTX_new(TLS_client_method());
      bio_.reset(BIO_push(BIO_new_ssl(context, /*client=*/1), bio_.release()));
      SSL_CTX_free(context);
      BIO_get_ssl(bio_.get(), &session_);
    }
    BIO_do_connect(bio_.get());
  }

  void Send(const std::string& data) {
    EXPECT_EQ(BIO_write(bio_.get(), data.data(), static_cast<int>(data.size())),
              static_cast<int>(data.size()));
  }

  // Returns fewer than `size` bytes only at the end of the stream.
  std::string Receive(size_t size) {
    std::string data(size, '\0');
    size_t offset = 0;
    size_t count = 0;
    while (offset < size &&
           BIO_read_ex(bio_.get(), &data[offset], size - offset, &count) == 1)
      offset += count;
    return data.substr(0, offset);
  }

  void ExpectBytes(const std::string& expected) {
    EXPECT_EQ(Receive(expected.size()), expected);
  }

  // With TLS, also expects close_notify.
  void ExpectEndOfStream() {
    EXPECT_EQ(Receive(1), "");
    EXPECT_TRUE(session_ == nullptr ||
                SSL_get_shutdown(session_) == SSL_RECEIVED_SHUTDOWN);
  }

  auto GetCertificateSerialNumber() const {
    return ASN1_INTEGER_get(
        X509_get_serialNumber(SSL_get0_peer_certificate(session_)));
  }

 private:
  Bio bio_;
  SSL* session_ = nullptr;
};

std::string FormatPost(const std::string& body) {
  return absl::StrCat("POST / HTTP/1.1\r\nContent-Length: ", body.size(),
                      "\r\n\r\n", body);
}

std::string FormatOk(const std::string& body, const std::string& headers = "") {
  return absl::StrCat("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n",
                      headers, "Content-Length: ", body.size(), "\r\n\r\n",
                      body);
}

void EchoBody(const HttpRequest& request, const Responder& responder) {
  responder->Respond(
      {.body = std::string(request.body().value_or("too large"))});
}

// The parameter is true for HTTPS.
class HttpServerTest : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    std::signal(SIGPIPE, SIG_IGN);
    if (GetParam()) {
      listener_.https_dir = testing::TempDir();
      WriteKeyPair(listener_.https_dir, 1);
    }
    ASSERT_TRUE(listener_.Open().ok());
  }

  void TearDown() override { loop_.Stop(); }

  void StartServer(HttpHandler handler, const ServerLimits& limits = {}) {
    server_ =
        std::make_unique<HttpServer>(loop_, listener_, std::move(handler));
    server_->SetLimits(limits);
    loop_.Start();
  }

  EventLoop loop_;
  HttpListener listener_;
  std::unique_ptr<HttpServer> server_;
};

INSTANTIATE_TEST_SUITE_P(PlainAndTls, HttpServerTest, testing::Bool());

TEST_P(HttpServerTest, AnswersPipelinedRequestsInOrder) {
  StartServer(EchoBody);
  Client client(listener_);
  client.Send(FormatPost("1") + FormatPost("22") + FormatPost(""));
  client.ExpectBytes(FormatOk("1") + FormatOk("22") + FormatOk(""));
}

TEST_P(HttpServerTest, TransfersBodyLargerThanSocketBuffers) {
  StartServer(EchoBody, {.max_request_kb = 32 << 10});
  std::string body;
  while (body.size() < size_t{8} << 20)
    absl::StrAppend(&body, body.size(), ",");
  Client client(listener_);
  client.Send(FormatPost(body));
  const std::string expected = FormatOk(body);
  EXPECT_TRUE(client.Receive(expected.size()) == expected);
}

TEST_P(HttpServerTest, AnswersOversizedRequestWithoutReset) {
  StartServer(EchoBody, {.max_request_kb = 1});
  Client client(listener_);
  client.Send(FormatPost(std::string(size_t{8} << 20, 'x')));
  client.ExpectBytes(FormatOk("too large", "Connection: close\r\n"));
  client.ExpectEndOfStream();
}

TEST_P(HttpServerTest, SendsContinueBeforeBody) {
  StartServer(EchoBody);
  Client client(listener_);
  client.Send(
      "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n");
  client.ExpectBytes("HTTP/1.1 100 Continue\r\n\r\n");
  client.Send("1");
  client.ExpectBytes(FormatOk("1"));
}

TEST_P(HttpServerTest, OmitsBodyForHeadRequest) {
  StartServer(EchoBody);
  Client client(listener_);
  client.Send("HEAD / HTTP/1.1\r\nContent-Length: 1\r\n\r\n1" +
              FormatPost("2"));
  std::string head = FormatOk("1");
  head.pop_back();
  client.ExpectBytes(head + FormatOk("2"));
}

TEST_P(HttpServerTest, ClosesAfterResponseWhenDraining) {
  StartServer(EchoBody);
  loop_.Run([&] { server_->DisableKeepAlive(); });
  Client client(listener_);
  client.Send(kGetRequest);
  client.ExpectBytes(FormatOk("", "Connection: close\r\n"));
  client.ExpectEndOfStream();
}

TEST_P(HttpServerTest, ReplacesLineBreaksInHeaderValue) {
  StartServer([](const HttpRequest&, const Responder& responder) {
    responder->Respond({.headers = {{"Location", "/\r\nX-Injected: 1"}}});
  });
  Client client(listener_);
  client.Send(kGetRequest);
  client.ExpectBytes(FormatOk("", "Location: /  X-Injected: 1\r\n"));
}

TEST_P(HttpServerTest, ClosesOnOversizedHeaderValue) {
  StartServer([](const HttpRequest&, const Responder& responder) {
    responder->Respond({.headers = {{"Location", std::string(70000, 'x')}}});
  });
  Client client(listener_);
  client.Send(kGetRequest);
  EXPECT_EQ(client.Receive(1), "");
}

TEST_P(HttpServerTest, StreamsEventsSentFromAnotherThread) {
  Responder stream;
  StartServer([&](const HttpRequest&, const Responder& responder) {
    stream = responder;
    responder->StartEvents();
  });
  Client client(listener_);
  client.Send(kGetRequest);
  client.ExpectBytes(kEventStreamHead);
  loop_.RunUnderLock([&] { stream->SendEvent("one"); });
  client.ExpectBytes("b\r\ndata: one\n\n\r\n");
  loop_.RunUnderLock([&] { std::exchange(stream, nullptr)->EndEvents(); });
  client.ExpectBytes("0\r\n\r\n");
}

TEST_P(HttpServerTest, RunsCallbackAfterChunkIsSent) {
  StartServer([](const HttpRequest&, const Responder& responder) {
    responder->StartBody({200, "text/csv", "a"});
    responder->SendChunk("bc", [responder] { responder->EndBody(); });
  });
  Client client(listener_);
  client.Send(kGetRequest);
  client.ExpectBytes(
      "HTTP/1.1 200 OK\r\nContent-Type: text/csv\r\nTransfer-Encoding: "
      "chunked\r\n\r\n1\r\na\r\n2\r\nbc\r\n0\r\n\r\n");
}

TEST_P(HttpServerTest, ReportsDisconnectDuringWrite) {
  std::promise<void> disconnected;
  StartServer([&](const HttpRequest&, const Responder& responder) {
    responder->OnDisconnect([&] { disconnected.set_value(); });
    responder->SendEvent(std::string(size_t{16} << 20, 'x'));
  });
  {
    Client client(listener_);
    client.Send(kGetRequest);
    client.ExpectBytes(kEventStreamHead);
  }
  disconnected.get_future().wait();
  loop_.Run([&] { EXPECT_TRUE(server_->is_idle()); });
}

TEST_P(HttpServerTest, RejectsConnectionOverLimit) {
  StartServer(EchoBody, {.max_connections = 0});
  EXPECT_EQ(Client(listener_).Receive(12), GetParam() ? "" : "HTTP/1.1 503");
}

class HttpsServerTest : public HttpServerTest {};

INSTANTIATE_TEST_SUITE_P(Tls, HttpsServerTest, testing::Values(true));

TEST_P(HttpsServerTest, ReloadsChangedCertificate) {
  StartServer(EchoBody);
  EXPECT_EQ(Client(listener_).GetCertificateSerialNumber(), 1);
  WriteKeyPair(listener_.https_dir, 1 << 30);
  EXPECT_EQ(Client(listener_).GetCertificateSerialNumber(), 1 << 30);
}

TEST_P(HttpsServerTest, KeepsCertificateIfReplacementIsInvalid) {
  StartServer(EchoBody);
  std::ofstream(listener_.https_dir + "/tls.crt") << "invalid";
  EXPECT_EQ(Client(listener_).GetCertificateSerialNumber(), 1);
}

}  // namespace
}  // namespace postern
