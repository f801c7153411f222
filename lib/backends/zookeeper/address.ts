import { invalid } from "../../errors.js";
import { escapeName, isLegalName } from "./layout.js";

export interface Server {
  readonly host: string;
  readonly port: number;
}

export interface Address {
  readonly servers: readonly Server[];
  /** The node that everything is stored under. */
  readonly root: string;
}

const DEFAULT_PORT = 2181;
const DEFAULT_PREFIX = "coordinator";

/** The URL's path is the root. A prefix other than the default gets a node of its own below it. */
export function parseAddress(url: string, prefix: string): Address {
  if (url.includes("@")) throw refusal("cannot carry a user name or password (write an @ in the root as %40)");
  const [, hosts = "", path = "", rest] = /^zookeeper:\/\/([^/?#]*)([^?#]*)(.*)$/is.exec(url.trim()) ?? [];
  if (rest) throw refusal("takes no query or fragment");
  const servers = hosts.split(",").map((host) => parseServer(host.trim()));
  const base = parseRoot(path) || `/${DEFAULT_PREFIX}`;
  return { servers, root: prefix === DEFAULT_PREFIX || prefix === "" ? base : `${base}/.prefix:${escapeName(prefix)}` };
}

export function describeServer({ host, port }: Server): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

function parseServer(text: string): Server {
  const [, ipv6, name, digits] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i.exec(text) ?? [];
  const host = ipv6 ?? name;
  const port = Number(digits ?? DEFAULT_PORT);
  if (!host) throw refusal(text ? `has ${JSON.stringify(text)} in place of a host and port` : "lacks a host");
  if (port < 1 || port > 65_535) throw refusal(`has the port ${digits}, which is not between 1 and 65535`);
  return { host, port };
}

function parseRoot(path: string): string {
  const names = path.split("/").filter(Boolean).map(decodeName);
  const illegal = names.find((name) => !isLegalName(name));
  if (illegal) throw refusal(`has ${JSON.stringify(illegal)} in its path, which ZooKeeper does not allow as a name`);
  if (names[0] === "zookeeper") throw refusal("cannot have the root /zookeeper, which the server keeps for itself");
  return names.map((name) => `/${name}`).join("");
}

function decodeName(name: string): string {
  try {
    return decodeURIComponent(name);
  } catch {
    throw refusal("has a % in its path that starts no escape (write it as %25)");
  }
}

function refusal(fault: string): Error {
  return invalid(`The ZooKeeper URL ${fault}. Pass one like "zookeeper://host1:2181,host2:2181/root".`);
}
