/**
 * A Map for entries that come and go with every lock. Once V8 has moved a Map's table to the old heap, it puts each
 * later table there too, and the discarded ones keep their entries alive until a full collection. So this one moves to
 * a new Map now and then.
 */
export class BusyMap<Key, Value> {
  private map = new Map<Key, Value>();
  private writes = 0;
  private readers = 0;

  get size(): number {
    return this.map.size;
  }

  get(key: Key): Value | undefined {
    return this.map.get(key);
  }

  set(key: Key, value: Value): void {
    if (++this.writes > 256 + 8 * this.map.size && this.readers === 0) {
      this.writes = 0;
      this.map = new Map(this.map);
    }
    this.map.set(key, value);
  }

  delete(key: Key): void {
    this.map.delete(key);
  }

  /** Like a Map's, it sees the changes that are made while it is read. */
  *values(): Generator<Value> {
    this.readers++;
    try {
      yield* this.map.values();
    } finally {
      this.readers--;
    }
  }
}
