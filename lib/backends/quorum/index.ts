import type { Redis } from "ioredis";
import type { Backend, BackendContext } from "../../backend.js";
import { invalid } from "../../errors.js";
import { addressOf, isClient, templateFromUrl } from "../redis/client.js";
import { QuorumBackend } from "./backend.js";
import { namedTwice } from "./quorum.js";

const EXAMPLE = '{ quorum: ["redis://a:6379", "redis://b:6379", "redis://c:6379"] }';

function templateOf(member: unknown): Redis {
  if (typeof member === "string") return templateFromUrl(member);
  if (isClient(member) && !member.isCluster) return member;
  throw invalid(`Each member of a quorum is one server's URL or ioredis client, and no Cluster: ${EXAMPLE}.`);
}

export function createQuorumBackend(members: readonly unknown[], context: BackendContext): Backend {
  if (!Array.isArray(members) || members.length === 0) throw invalid(`A quorum is a list of servers: ${EXAMPLE}.`);
  if (context.replicas !== "auto" && context.replicas > 0) {
    throw invalid("A quorum waits for a majority of its servers, not for replicas. Leave the replicas option out.");
  }
  const templates = Array.from(members, templateOf);
  const addresses = templates.map((template) => addressOf(template));
  const repeated = addresses.find((address, index) => addresses.indexOf(address) < index);
  if (repeated) throw namedTwice(repeated, repeated);
  return new QuorumBackend(templates, context);
}
