import type { Listener } from "../../backend.js";
import { grantOf, type Receipt } from "./protocol.js";

/**
 * Passes the script's notices to the engine. A grant may have sat in a socket, so it is dated by the server time that
 * it carries, against `known`: a request that was sent before the server's clock read `known.micros`. With no such
 * request, or when replicas must have the grant first, the waiter is woken to confirm it instead.
 */
export function deliver(notice: string, known: Receipt | undefined, pushed: boolean, listener: Listener): void {
  const [event, serialText, first, lease, micros] = notice.split(" ");
  const serial = Number(serialText);
  if (event === "lost") listener.lost(serial, "it was force-unlocked");
  else if (event === "wake") listener.wake(serial, Number(first));
  else if (event === "granted" && !known) listener.wake(serial);
  else if (event === "granted" && known) {
    const since = Math.min(known.sentAt + (Number(micros) - known.micros) / 1000, performance.now());
    listener.granted(serial, grantOf(Number(first), Number(micros), since, Number(lease), pushed));
  }
}
