import { randomUUID } from "node:crypto";
import { ZooKeeperServer } from "../support/zookeeper-server.js";
import { DIRECTIONS, expectToWait, itSharesTheLock, useSides } from "./sharing.js";

const READER = { writeEvery: 0 };

describe("a lock shared with Curator", () => {
  let server;
  before(async () => (server = await ZooKeeperServer.start({ config: { forceSync: "no" } })));
  after(() => server.kill());

  const useCurator = (primitive) =>
    useSides("curator", () => ({
      store: { kind: "zookeeper", urls: [`${server.url}/shop`] },
      settings: {},
      primitive,
    }));

  describe("InterProcessMutex", () => itSharesTheLock(useCurator("lock")));

  describe("InterProcessReadWriteLock", () => {
    const sides = useCurator("read-write");
    itSharesTheLock(sides, undefined, { writeEvery: 2 });

    for (const [first, second] of DIRECTIONS) {
      const openBoth = (firstJob, secondJob, name = randomUUID()) =>
        Promise.all([sides.open(first, name, firstJob), sides.open(second, name, secondJob)]);

      it(`lets ${second} read while ${first} reads`, async () => {
        const readers = await openBoth(READER, READER);
        for (const reader of readers) await reader("take");
        for (const reader of readers) await reader("give");
      });

      it(`keeps a ${second} writer out while ${first} reads`, async () => {
        await expectToWait(...(await openBoth(READER, {})));
      });

      it(`keeps a ${second} reader out while ${first} writes`, async () => {
        await expectToWait(...(await openBoth({}, READER)));
      });
    }
  });
});
