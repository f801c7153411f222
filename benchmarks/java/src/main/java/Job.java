import java.util.List;

/** One client's share of a run. The fields are explained in benchmarks/job.ts. */
record Job(
    String library,
    Settings settings,
    Store store,
    String primitive,
    String api,
    List<String> names,
    int size,
    int writeEvery,
    Counter counter,
    int pause) {

  record Settings(Integer ioThreads) {}

  record Store(String kind, List<String> urls) {}

  record Counter(String url, String key) {}

  /** Whether each task has a thread of its own, and so gets only completed futures. */
  boolean blocking() {
    return !api.equals("async");
  }
}
