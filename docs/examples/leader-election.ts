import { setTimeout as sleep } from "node:timers/promises";
import { Coordinator } from "lock-coordinator";

const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
const election = coordinator.getLeaderElection("outbox-relay");

function campaign(id: string) {
  const shutdown = new AbortController();
  return election.run(
    async ({ signal }) => {
      console.log(`${(await election.getLeader())?.id} leads`);
      setTimeout(() => shutdown.abort(), 50); // In a service: at SIGTERM.
      while (!signal.aborted) await sleep(10); // The leader's work.
    },
    { id, signal: shutdown.signal },
  );
}

await Promise.all([campaign("replica-1"), campaign("replica-2")]);
// → replica-1 leads
// → replica-2 leads

await coordinator.close();
