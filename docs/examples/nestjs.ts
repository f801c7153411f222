import "reflect-metadata";
import { Dependencies, Global, Injectable, Module, type OnApplicationShutdown } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { Coordinator } from "lock-coordinator";

async function connect() {
  const coordinator = new Coordinator(process.env.COORDINATOR_URL ?? "memory://");
  await coordinator.ready();
  return coordinator;
}

@Global()
@Module({ providers: [{ provide: Coordinator, useFactory: connect }], exports: [Coordinator] })
@Dependencies(Coordinator)
class CoordinatorModule implements OnApplicationShutdown {
  constructor(private readonly coordinator: Coordinator) {}

  onApplicationShutdown() {
    return this.coordinator.close();
  }
}

@Injectable()
@Dependencies(Coordinator)
class OrderService {
  constructor(private readonly coordinator: Coordinator) {}

  pay(order: string) {
    return this.coordinator.getLock(`order:${order}`).withLock(() => `order ${order} paid`, { wait: 5000 });
  }
}

@Module({ imports: [CoordinatorModule], providers: [OrderService] })
class AppModule {}

const app = await NestFactory.createApplicationContext(AppModule, { logger: ["error"] });
app.enableShutdownHooks();
console.log(await app.get(OrderService).pay("7")); // → order 7 paid
await app.close();
