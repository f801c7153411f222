import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "chai";
import { Child } from "../support/child.js";
import { collect, failsWith, queued } from "../support/expect.js";
import { freePort, LOOPBACK } from "../support/ports.js";
import { scratchFolder } from "../support/processes.js";
import { startReplicated, startSentinel } from "../support/redis-groups.js";
import { timed } from "../support/until.js";
import { expectNothingDenied, extraFor, leastUser, RULE } from "./acl.js";
import { type Stage, scenarios } from "./scenarios.js";
import { expectPushedWakeUp, useEverything } from "./workout.js";

const REDISSON = "Redisson's lock `shared`";

/** A server with a TLS port, and its self-signed certificate, which also serves as a client's. */
async function secured(redis: Stage["redis"], clientCertificates: "yes" | "no") {
  const [certFile, keyFile] = [join(scratchFolder(), "cert.pem"), join(scratchFolder(), "key.pem")];
  const request = "req -x509 -nodes -days 2 -newkey rsa:2048 -subj /CN=redis -addext subjectAltName=IP:127.0.0.1";
  await promisify(execFile)("openssl", [...request.split(" "), "-out", certFile, "-keyout", keyFile]);
  const port = await freePort();
  const files = ["--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-ca-cert-file", certFile];
  const server = await redis({
    args: ["--tls-port", String(port), "--tls-auth-clients", clientCertificates, ...files],
  });
  return { server, port, certFile, cert: readFileSync(certFile, "utf8"), key: readFileSync(keyFile, "utf8") };
}

scenarios("Redis, TLS", (scenario) => {
  scenario("runs every primitive with a private authority and a client certificate", async ({ redis, open }) => {
    const { server, port, cert, key } = await secured(redis, "yes");
    const address = { redis: { host: LOOPBACK, port, tls: { ca: cert, cert, key } } };
    const [a, b] = await Promise.all([open(address), open(address)]);
    await useEverything(a, b);
    await expectPushedWakeUp(server, a, b);
  });

  scenario("takes a rediss:// URL, and trusts NODE_EXTRA_CA_CERTS", async ({ redis, atEnd }) => {
    const { server, port, certFile } = await secured(redis, "no");
    process.env.NODE_EXTRA_CA_CERTS = certFile;
    const starting = Child.start({ address: `rediss://${LOOPBACK}:${port}` });
    const child = await starting.finally(() => delete process.env.NODE_EXTRA_CA_CERTS);
    atEnd(() => child.kill());
    expect(await child.run(({ coordinator }) => coordinator.getLock("x").tryLock())).to.equal(true);
    expect(await server.call("EXISTS", "coordinator:lock:x")).to.equal(1);
  });

  scenario("refuses at once a certificate that it does not trust", async ({ redis, create }) => {
    const { port } = await secured(redis, "no");
    const refused = failsWith(
      "UNAVAILABLE",
      create(`rediss://${LOOPBACK}:${port}`, { commandTimeout: 50_000 }).ready(),
    );
    expect(await timed(refused)).to.be.below(10_000);
    expect((await refused).message).to.match(/self.signed certificate/);
  });
});

scenarios("Redis, the user that docs/redis.md describes", (scenario) => {
  scenario("is denied nothing by a primary with a replica", async ({ own, open, warnings }) => {
    const { primary } = await own(startReplicated());
    const { username, password } = await leastUser(primary);
    const url = primary.url.replace("//", `//${username}:${password}@`);
    const [a, b] = await Promise.all([open(url), open(url)]);
    await useEverything(a, b, { redisson: false });
    await primary.call("SCRIPT", "FLUSH");
    await expectPushedWakeUp(primary, a, b);
    await Promise.all([a.close(), b.close()]);
    await expectNothingDenied(primary);
    expect(await primary.callsOf("wait")).to.be.above(0);
    expect(warnings).to.eql([]);
  });

  scenario("is denied nothing through Sentinel, in database 2 and beside Redisson", async ({ own, open }) => {
    const group = await own(startSentinel({ downAfter: 60_000 }));
    const login = await leastUser(await group.primary(), "A database other than 0", REDISSON);
    const sentinels = group.sentinels.map(({ host, port }) => ({ host, port }));
    const address = { redis: { name: group.name, sentinels, db: 2, ...login } };
    await useEverything(await open(address), await open(address));
    await expectNothingDenied(await group.primary());
  });

  scenario("may run just the commands that the scripts name, and the coordinator's own", async () => {
    const folder = new URL("../../scripts-lua/", import.meta.url);
    const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter(
      (file) => file.endsWith(".lua") && !/^(mock|quorum)/.test(file),
    );
    const lua = files.map((file) => readFileSync(new URL(file, folder), "utf8")).join("\n");
    const named = [...lua.matchAll(/call\(\s*"([A-Z]+)"/g)].map(([, command]) => command!.toLowerCase());
    const own = ["evalsha", "script", "info", "wait", "ping", "scan", "subscribe", "publish"];
    const allowed = [...RULE, ...extraFor(REDISSON)].flatMap((word) => /^\+(\w+)/.exec(word)?.[1] ?? []);
    expect(allowed.sort()).to.eql([...new Set([...named, ...own, "unsubscribe"])].sort());
  });

  scenario("still hands on locks with no channels, and warns once", async ({ redis, open, warnings }) => {
    const server = await redis();
    const a = await open(server.url);
    const login = await leastUser(server);
    await server.call("ACL", "SETUSER", login.username, "resetchannels");
    const b = await open({ redis: { host: server.host, port: server.port, ...login } });
    const hold = await a.getLock("x").acquire();
    const next = b.getLock("x").acquire();
    await queued(a.getLock("x"));
    await hold.release();
    expect((await next).token).to.be.above(hold.token);
    expect(warnings).to.have.length(1);
    expect(warnings[0]).to.match(/may not subscribe/);
  });

  scenario("is told what it lacks, and the holder keeps its lock", async ({ redis, open }) => {
    const server = await redis();
    const hold = await (await open(server.url)).getLock("x").acquire();
    const login = await leastUser(server);
    await server.call("ACL", "SETUSER", login.username, "-hset", "-scan");
    const b = await open({ redis: { host: server.host, port: server.port, ...login } });
    expect((await failsWith("UNAVAILABLE", b.getLock("x").acquire())).message).to.match(/can't run|permission/);
    expect((await failsWith("UNAVAILABLE", collect(b.list()))).message).to.match(/NOPERM.*scan/);
    await hold.release();
  });
});
