import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.retry.RetryOneTime;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;

/** One client's connections, and how Redisson and Curator take and release a lock on them. */
final class Libraries {
  static final CompletableFuture<Void> DONE = CompletableFuture.completedFuture(null);

  /** Owners for the async API, far above the ids of threads. */
  private static final AtomicLong OWNERS = new AtomicLong(1L << 32);

  record Guard(Supplier<CompletionStage<?>> enter, Supplier<CompletionStage<?>> leave) {}

  interface Blocking {
    void run() throws Exception;
  }

  private final Map<Object, RedissonClient> redissons = new ConcurrentHashMap<>();
  private final Map<Object, CuratorFramework> curators = new ConcurrentHashMap<>();

  static CompletableFuture<Void> block(Blocking action) {
    try {
      action.run();
      return DONE;
    } catch (Exception error) {
      return CompletableFuture.failedFuture(error);
    }
  }

  private static Guard blocking(Blocking enter, Blocking leave) {
    return new Guard(() -> block(enter), () -> block(leave));
  }

  Guard guard(Job job, String name, boolean writing) {
    if (job.library().equals("curator")) {
      var lock = curatorLock(job, name, writing);
      return blocking(lock::acquire, lock::release);
    }
    var redisson = redisson(job.store(), job.settings());
    if (job.primitive().equals("semaphore")) {
      var semaphore = redisson.getSemaphore(name);
      semaphore.trySetPermits(job.size());
      return job.blocking()
          ? blocking(semaphore::acquire, semaphore::release)
          : new Guard(semaphore::acquireAsync, semaphore::releaseAsync);
    }
    if (job.primitive().equals("latch")) {
      var latch = redisson.getCountDownLatch(name);
      return job.blocking()
          ? blocking(() -> latch.trySetCount(1), latch::countDown)
          : new Guard(() -> latch.trySetCountAsync(1), latch::countDownAsync);
    }
    RLock lock = switch (job.primitive()) {
      case "lock" -> redisson.getLock(name);
      case "fair" -> redisson.getFairLock(name);
      case "read-write" ->
          writing ? redisson.getReadWriteLock(name).writeLock() : redisson.getReadWriteLock(name).readLock();
      case "multi" -> redisson.getMultiLock(
          IntStream.range(0, job.size()).mapToObj(index -> redisson.getLock(name + ":" + index)).toArray(RLock[]::new));
      default -> throw new IllegalArgumentException("Redisson has no " + job.primitive());
    };
    long owner = OWNERS.incrementAndGet();
    return job.blocking()
        ? blocking(lock::lock, lock::unlock)
        : new Guard(() -> lock.lockAsync(owner), () -> lock.unlockAsync(owner));
  }

  RedissonClient redisson(Job.Store store, Job.Settings settings) {
    return redissons.computeIfAbsent(List.of(store, settings), key -> {
      var config = new Config().setCodec(StringCodec.INSTANCE);
      if (settings.ioThreads() != null) config.setNettyThreads(settings.ioThreads());
      if (store.kind().equals("cluster")) config.useClusterServers().setNodeAddresses(store.urls());
      else config.useSingleServer().setAddress(store.urls().get(0));
      return Redisson.create(config);
    });
  }

  private InterProcessLock curatorLock(Job job, String name, boolean writing) {
    var url = URI.create(job.store().urls().get(0));
    var curator = curators.computeIfAbsent(url, key -> {
      var client = CuratorFrameworkFactory.builder()
          .connectString(url.getAuthority())
          .retryPolicy(new RetryOneTime(100))
          // Tracking would lead the client past the proxy that adds delay.
          .ensembleTracker(false)
          .build();
      client.start();
      block(client::blockUntilConnected).join();
      return client;
    });
    var path = url.getPath() + "/" + name;
    if (job.primitive().equals("lock")) return new InterProcessMutex(curator, path);
    var lock = new InterProcessReadWriteLock(curator, path);
    return writing ? lock.writeLock() : lock.readLock();
  }
}
