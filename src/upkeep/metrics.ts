import type { Registry } from 'prom-client';
import type { Engine } from '../engine/engine.ts';
import type { Infrastructure } from '../store/open.ts';
import type { StoreStats } from './stats.ts';

type EndedCounts = Engine['ended'];

const RUNS_ENDED = 'runs-ended';
const PUBLISH_INTERVAL_MS = 10_000;
const FINAL_STATES = ['completed', 'failed', 'cancelled'] as const;

/** The metrics in Prometheus's text format. Nothing is loaded or measured until the first scrape. */
export class Metrics {
  readonly #infra: Infrastructure;
  readonly #engine: Engine;
  /** The sum of the counts that all processes have published. */
  readonly #received: EndedCounts = { completed: 0, failed: 0, cancelled: 0 };
  /** This process's counts at the time it last published. The remainder is not yet in `#received`. */
  #published: EndedCounts = { ...this.#received };
  #publishTimer: NodeJS.Timeout | undefined;
  #processRegistry: Registry | undefined;

  constructor(infra: Infrastructure, engine: Engine) {
    this.#infra = infra;
    this.#engine = engine;
  }

  /** A worker has no HTTP port to scrape, so on Postgres every process publishes how many runs it has ended. */
  start(): void {
    const { store, dispatch } = this.#infra;
    if (store.database.dialect !== 'postgres') return;
    dispatch.subscribe(RUNS_ENDED, (message) => {
      const counts: number[] = JSON.parse(message);
      for (const [index, state] of FINAL_STATES.entries()) this.#received[state] += counts[index] ?? 0;
    });
    // If publishing fails, the counts are included in the next attempt.
    this.#publishTimer = setTimeout(
      () =>
        this.#publishCounts()
          .catch(() => {})
          .then(() => this.#publishTimer?.refresh()),
      PUBLISH_INTERVAL_MS,
    ).unref();
  }

  stop(): void {
    clearTimeout(this.#publishTimer);
    this.#publishTimer = undefined;
  }

  async text(stats: StoreStats): Promise<string> {
    const { Counter, Gauge, Registry, collectDefaultMetrics } = await import('prom-client');
    if (!this.#processRegistry) {
      this.#processRegistry = new Registry();
      collectDefaultMetrics({ register: this.#processRegistry });
    }
    const registry = new Registry();
    const define = (name: string, help: string, ...labelNames: string[]) => ({
      name: `countersign_${name}`,
      help,
      labelNames,
      registers: [registry],
    });
    const gauge = (name: string, help: string, value: number): void => new Gauge(define(name, help)).set(value);
    const gauges = (name: string, help: string, label: string, values: Record<string, number>): void => {
      const metric = new Gauge(define(name, help, label));
      for (const [key, value] of Object.entries(values)) metric.labels(key).set(value);
    };

    const ended = new Counter(define('runs_ended_total', 'Runs that have ended since this process started.', 'state'));
    for (const state of FINAL_STATES) ended.labels(state).inc(this.#received[state] + this.#unpublishedCount(state));
    gauges('runs', 'Unfinished runs.', 'state', stats.runs);
    gauges('held', 'What a restore has held.', 'kind', stats.held);
    gauge('asks_pending', 'Asks that wait for a person.', stats.pendingAsks);
    gauge(
      'timer_lag_seconds',
      'How long the most overdue timer has waited.',
      Math.max(stats.timers.lagMs, stats.timers.outside?.lagMs ?? 0) / 1000,
    );
    gauge('triggers_failing', 'Polls and subscriptions whose last attempt failed.', stats.failingTriggers);
    gauge('notices_failed', 'Notices that were never delivered.', stats.failedNotices);
    gauge('processes', 'Servers and workers at work on this store.', stats.processes);
    gauge('database_bytes', 'The size of the database.', stats.databaseBytes);
    gauge('disk_free_bytes', "Free space on the data folder's disk.", stats.freeBytes);
    return Registry.merge([registry, this.#processRegistry]).metrics();
  }

  #unpublishedCount(state: keyof EndedCounts): number {
    return this.#engine.ended[state] - this.#published[state];
  }

  async #publishCounts(): Promise<void> {
    const { store, dispatch } = this.#infra;
    const counts = FINAL_STATES.map((state) => this.#unpublishedCount(state));
    const now = { ...this.#engine.ended };
    if (counts.every((count) => count === 0)) return;
    const markPublished = (): void => {
      this.#published = now;
    };
    await store.commit([...dispatch.publish(RUNS_ENDED, JSON.stringify(counts)), markPublished]);
  }
}
