import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.redisson.api.RBucket;

/** The measured loop, the twin of benchmarks/worker/load.ts. */
final class Load {
  private static final int STALL_TIME = 1500;
  private static final ScheduledExecutorService TIMER = Executors.newSingleThreadScheduledExecutor();

  private final Job job;
  private final RBucket<String> counter;
  private final List<Task> tasks = new ArrayList<>();
  private final CountDownLatch start = new CountDownLatch(1);
  private final int[] waits = new int[2000];
  private volatile double end, lastEntry;
  private double worst, paused;
  private int completed, writes;

  static double now() {
    return System.nanoTime() / 1e6;
  }

  Load(Job job, Libraries libraries) {
    this.job = job;
    if (job.counter() == null) counter = null;
    else {
      var store = new Job.Store("redis", List.of(job.counter().url()));
      counter = libraries.redisson(store, job.settings()).getBucket(job.counter().key() + ":0");
    }
    for (var name : job.names()) {
      var task = new Task(libraries.guard(job, name, true), libraries.guard(job, name, false));
      tasks.add(task);
      if (job.blocking()) new Thread(() -> Libraries.block(start::await).thenRun(task::loop)).start();
    }
  }

  Map<String, Object> run(double until) throws Exception {
    end = until;
    start.countDown();
    if (!job.blocking()) tasks.forEach(Task::loop);
    var all = CompletableFuture.allOf(tasks.stream().map(task -> task.done).toArray(CompletableFuture[]::new));
    while (!all.isDone() && now() < Math.max(end, lastEntry) + STALL_TIME) {
      try {
        all.get(100, TimeUnit.MILLISECONDS);
      } catch (TimeoutException stillRunning) {
        // Look at the clock again.
      }
    }
    int stalled = 0;
    for (var task : tasks) {
      task.done.getNow(null);
      if (Double.isNaN(task.askedAt)) continue;
      record(now() - task.askedAt);
      stalled++;
    }
    return Map.of(
        "completed", completed, "writes", writes, "stalled", stalled, "waits", waits, "worst", worst, "paused", paused);
  }

  /** Lets the threads of a job that was never run end. */
  void discard() {
    start.countDown();
  }

  private synchronized void record(double wait) {
    waits[(int) (Math.log(1 + wait * 1000) * 100)]++;
    worst = Math.max(worst, wait);
  }

  private synchronized void finish(double enteredAt, boolean wrote) {
    if (wrote) writes++;
    double leftAt = now();
    if (leftAt < end) paused += (leftAt - enteredAt - paused) / ++completed;
  }

  private <T> CompletableFuture<T> settle(CompletionStage<T> stage) {
    var future = stage.toCompletableFuture();
    if (job.blocking()) future.join();
    return future;
  }

  private CompletableFuture<Void> pause() {
    if (job.pause() == 0) return Libraries.DONE;
    if (job.blocking()) return Libraries.block(() -> Thread.sleep(job.pause()));
    var over = new CompletableFuture<Void>();
    TIMER.schedule(() -> over.complete(null), job.pause(), TimeUnit.MILLISECONDS);
    return over;
  }

  private CompletableFuture<Void> work(boolean writing) {
    if (counter == null) return pause();
    return settle(counter.getAsync()).thenCompose(sold -> pause().thenCompose(over ->
        writing ? settle(counter.setAsync(String.valueOf(sold == null ? 1 : Long.parseLong(sold) + 1))) : Libraries.DONE));
  }

  private final class Task {
    final Libraries.Guard write, read;
    final CompletableFuture<Void> done = new CompletableFuture<>();
    volatile double askedAt = Double.NaN;
    int round = ThreadLocalRandom.current().nextInt(Math.max(1, job.writeEvery()));

    Task(Libraries.Guard write, Libraries.Guard read) {
      this.write = write;
      this.read = read;
    }

    /** A thread stays in this loop; an async task leaves it and comes back when its cycle ends. */
    void loop() {
      while (now() < end) {
        var cycle = cycle();
        if (cycle.isDone() && !cycle.isCompletedExceptionally()) continue;
        cycle.whenComplete((result, error) -> {
          if (error == null) loop();
          else done.completeExceptionally(error);
        });
        return;
      }
      done.complete(null);
    }

    CompletableFuture<?> cycle() {
      boolean writing = !job.primitive().equals("read-write") || job.writeEvery() > 0 && ++round % job.writeEvery() == 0;
      var guard = writing ? write : read;
      askedAt = now();
      return guard.enter().get().toCompletableFuture().thenCompose(held -> {
        double enteredAt = lastEntry = now();
        record(enteredAt - askedAt);
        askedAt = Double.NaN;
        return work(writing).thenCompose(over -> {
          finish(enteredAt, writing && counter != null);
          return guard.leave().get();
        });
      });
    }
  }
}
