export interface Place<Item> {
  readonly item: Item;
  previous: Place<Item> | undefined;
  next: Place<Item> | undefined;
}

/** A first-in, first-out queue that anyone can leave in constant time. A Set is slow to find its first item. */
export class Queue<Item> {
  size = 0;
  private head: Place<Item> | undefined;
  private tail: Place<Item> | undefined;

  get first(): Item | undefined {
    return this.head?.item;
  }

  push(item: Item): Place<Item> {
    const place: Place<Item> = { item, previous: this.tail, next: undefined };
    if (this.tail) this.tail.next = place;
    else this.head = place;
    this.tail = place;
    this.size++;
    return place;
  }

  remove(place: Place<Item>): void {
    if (place.previous) place.previous.next = place.next;
    else this.head = place.next;
    if (place.next) place.next.previous = place.previous;
    else this.tail = place.previous;
    place.previous = place.next = undefined;
    this.size--;
  }

  /** A copy of the first `count` items, so that they may leave while it is read. */
  take(count = this.size): Item[] {
    const items: Item[] = [];
    for (let place = this.head; place && items.length < count; place = place.next) items.push(place.item);
    return items;
  }
}
