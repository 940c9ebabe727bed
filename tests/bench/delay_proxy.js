// Forwards loopback connections, and delays the data that clients send.
//
// Usage: delay_proxy.js PORT TARGET_PORT MILLISECONDS
import { connect, createServer } from "node:net";

const [port, targetPort, delay] = process.argv.slice(2).map(Number);

createServer({ noDelay: true }, (client) => {
  const server = connect({
    host: "127.0.0.1",
    port: targetPort,
    noDelay: true,
  });
  client.on("data", (data) => setTimeout(() => server.write(data), delay));
  server.pipe(client);
  client.on("close", () => server.destroy());
  for (const socket of [client, server])
    socket.on("error", () => client.destroy());
}).listen(port, "127.0.0.1");
