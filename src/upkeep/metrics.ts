import type { Registry } from 'prom-client';
import type { Engine } from '../engine/engine.ts';
import type { Base } from '../store/open.ts';
import type { Figures } from './figures.ts';

type Ended = Engine['ended'];

const RUNS_ENDED = 'runs-ended';
const SHARE_MS = 10_000;
const ENDINGS = ['completed', 'failed', 'cancelled'] as const;

/** The metrics in Prometheus's text format. Nothing is loaded or measured until the first scrape. */
export class Metrics {
  readonly #base: Base;
  readonly #engine: Engine;
  /** What all processes have told, and how much of this process's own count is in that. */
  readonly #heard: Ended = { completed: 0, failed: 0, cancelled: 0 };
  #told: Ended = { ...this.#heard };
  #sharing: NodeJS.Timeout | undefined;
  #process: Registry | undefined;

  constructor(base: Base, engine: Engine) {
    this.#base = base;
    this.#engine = engine;
  }

  /** A worker cannot be scraped, so on Postgres every process tells the others how many runs it has ended. */
  start(): void {
    const { store, dispatch } = this.#base;
    if (store.database.dialect !== 'postgres') return;
    dispatch.subscribe(RUNS_ENDED, (message) => {
      const counts: number[] = JSON.parse(message);
      for (const [index, state] of ENDINGS.entries()) this.#heard[state] += counts[index] ?? 0;
    });
    // What cannot be told now is told with the next.
    this.#sharing = setTimeout(
      () =>
        this.#share()
          .catch(() => {})
          .then(() => this.#sharing?.refresh()),
      SHARE_MS,
    ).unref();
  }

  stop(): void {
    clearTimeout(this.#sharing);
    this.#sharing = undefined;
  }

  async text(figures: Figures): Promise<string> {
    const { Counter, Gauge, Registry, collectDefaultMetrics } = await import('prom-client');
    if (!this.#process) {
      this.#process = new Registry();
      collectDefaultMetrics({ register: this.#process });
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
    for (const state of ENDINGS) ended.labels(state).inc(this.#heard[state] + this.#untold(state));
    gauges('runs', 'Unfinished runs.', 'state', figures.runs);
    gauges('held', 'What a restore has held.', 'kind', figures.held);
    gauge('asks_pending', 'Asks that wait for a person.', figures.pendingAsks);
    gauge('timer_lag_seconds', 'How long the most overdue timer has waited.', figures.timerLagMs / 1000);
    gauge('triggers_failing', 'Polls and subscriptions whose last attempt failed.', figures.failingTriggers);
    gauge('notices_failed', 'Notices that were never delivered.', figures.failedNotices);
    gauge('processes', 'Servers and workers at work on this store.', figures.processes);
    gauge('database_bytes', 'The size of the database.', figures.databaseBytes);
    gauge('disk_free_bytes', "Free space on the data folder's disk.", figures.freeBytes);
    return Registry.merge([registry, this.#process]).metrics();
  }

  #untold(state: keyof Ended): number {
    return this.#engine.ended[state] - this.#told[state];
  }

  async #share(): Promise<void> {
    const { store, dispatch } = this.#base;
    const counts = ENDINGS.map((state) => this.#untold(state));
    const now = { ...this.#engine.ended };
    if (counts.every((count) => count === 0)) return;
    const markTold = (): void => {
      this.#told = now;
    };
    await store.commit([...dispatch.publish(RUNS_ENDED, JSON.stringify(counts)), markTold]);
  }
}
