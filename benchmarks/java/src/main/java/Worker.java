import com.google.gson.Gson;
import com.google.gson.JsonElement;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Answers the commands of benchmarks/job.ts with Redisson and Curator. Each client has its own connections, as a process
 * would, but they share one JVM so that all are warm.
 */
public final class Worker {
  private static final Gson JSON = new Gson();

  record Request(int id, int client, String command, JsonElement input) {}

  /** One thread, because a lock belongs to the thread that took it. */
  private final ExecutorService thread = Executors.newSingleThreadExecutor();
  private final Libraries libraries = new Libraries();
  private Load load;
  private Libraries.Guard guard;

  public static void main(String[] args) throws Exception {
    var clients = new HashMap<Integer, Worker>();
    new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines().forEach(line -> {
      var request = JSON.fromJson(line, Request.class);
      var client = clients.computeIfAbsent(request.client(), index -> new Worker());
      client.thread.execute(() -> System.out.println(JSON.toJson(client.answer(request))));
    });
    System.exit(0);
  }

  private Map<String, Object> answer(Request request) {
    try {
      return Map.of("id", request.id(), "result", perform(request.command(), request.input()));
    } catch (Exception error) {
      return Map.of("id", request.id(), "error", error.toString());
    }
  }

  private Object perform(String command, JsonElement input) throws Exception {
    switch (command) {
      case "prepare":
        var job = JSON.fromJson(input, Job.class);
        if (load != null) load.discard();
        load = new Load(job, libraries);
        guard = libraries.guard(job, job.names().get(0), job.writeEvery() > 0);
        return true;
      case "run":
        return load.run(input.getAsDouble());
      case "take":
        var enteredAt = guard.enter().get().thenApply(held -> Load.now());
        return enteredAt.toCompletableFuture().join();
      case "give":
        double releasedAt = Load.now();
        guard.leave().get().toCompletableFuture().join();
        // Answering at once would wake the runner in the middle of the hand-off.
        Thread.sleep(1);
        return releasedAt;
      default:
        throw new IllegalArgumentException("Unknown command " + command);
    }
  }
}
