// A watch is the stored progress of a trigger that needs a timer: a schedule, a poll or a subscription.
//
// A publish calls `begin`, or `carryOver` if the new version watches the same thing. Each time the timer fires, the
// handler for the watch's kind does its work and commits `advance`. Unpublishing calls `end`.
//
// Nothing is locked while a handler works. Instead, `advance` is guarded by the row's `mark` and version. So two
// processes may both poll a service, but only one can store the result and start its runs.
import type { Secrets } from '../connections/secrets.ts';
import { newId } from '../core/ids.ts';
import { parseJson, stringifyJson } from '../core/json.ts';
import type { Base } from '../store/open.ts';
import type { WatchRow } from '../store/schema/triggers.ts';
import { type Change, guard, retryOnConflict } from '../store/store.ts';
import type { Version, Workflows } from '../workflows/workflows.ts';
import type { Failures } from './failures.ts';

/** What a newly published version needs to have watched. */
export interface WatchSpec extends Pick<WatchRow, 'kind' | 'watched'> {
  /** Returns the initial state. Called only if there is no existing watch for the same thing. */
  begin(): Promise<Pick<WatchRow, 'due_at'> & { progress?: object; changes?: Change[] }>;
}

/** `Watches` seals `progress` before it is stored. */
export type WatchUpdate = Pick<WatchRow, 'due_at'> &
  Partial<Pick<WatchRow, 'failures' | 'error'>> & { progress?: object };

type Parts = { secrets: Secrets; workflows: Workflows; failures: Failures };
type Handler = (watch: WatchRow, version: Version) => Promise<void>;

const UNREADABLE_RETRY_MS = 3_600_000;
const WATCH_TIMER = 'watch';

export class Watches {
  readonly #base: Base;
  readonly #parts: Parts;
  readonly #handlers = new Map<WatchRow['kind'], Handler>();

  constructor(base: Base, parts: Parts) {
    this.#base = base;
    this.#parts = parts;
    base.dispatch.handle(WATCH_TIMER, (id) => retryOnConflict(() => this.#fire(id)));
  }

  /** `handler` is called when a watch of this kind is due, and ends by committing `advance`. */
  handle(kind: WatchRow['kind'], handler: Handler): void {
    this.#handlers.set(kind, handler);
  }

  get(space: string, workflow: string): Promise<WatchRow | undefined> {
    return this.#base.store.db
      .selectFrom('watches')
      .selectAll()
      .where((where) => where.and({ space, workflow }))
      .executeTakeFirst();
  }

  progressOf<Progress>(watch: WatchRow | undefined): Progress | undefined {
    return watch?.progress ? parseJson<Progress>(this.#parts.secrets.open(watch.progress)) : undefined;
  }

  async begin({ space, key: workflow, number }: Version, spec: WatchSpec): Promise<Change[]> {
    const { kind, watched } = spec;
    const { due_at, progress, changes = [] } = await spec.begin();
    const fresh = { version: number as number, failures: 0, mark: newId('mark'), progress: this.#seal(progress) };
    return [
      this.#base.store.db.insertInto('watches').values({ space, workflow, kind, watched, due_at, ...fresh }),
      ...this.#timer(space, workflow, due_at),
      ...changes,
    ];
  }

  /**
   * Moves the watch to a new version, keeping its progress. A poll becomes due immediately, because its interval may
   * have changed.
   */
  carryOver({ space, workflow, kind }: WatchRow, version: Version): Change[] {
    const { store, clock } = this.#base;
    const now = clock.now();
    const pollsNow = kind === 'poll';
    const update = store.db
      .updateTable('watches')
      .set({ version: version.number as number, ...(pollsNow && { due_at: now }) })
      .where((where) => where.and({ space, workflow }));
    return [guard(update), ...(pollsNow ? this.#timer(space, workflow, now) : [])];
  }

  /**
   * For a subscription, this conflicts if the row has changed since it was read. We could otherwise miss a new
   * subscription and never end it.
   */
  end({ space, workflow, kind, mark }: WatchRow): Change[] {
    const removal = this.#base.store.db.deleteFrom('watches').where((where) => where.and({ space, workflow }));
    return [
      kind === 'subscription' ? guard(removal.where('mark', '=', mark)) : removal,
      ...this.#timer(space, workflow, null),
    ];
  }

  /** Conflicts when another process has taken this step, or `watch.version` is no longer live. */
  advance({ space, workflow, version, mark }: WatchRow, { progress, ...step }: WatchUpdate): Change[] {
    const { store, clock } = this.#base;
    const update = store.db
      .updateTable('watches')
      .set({
        failures: 0,
        error: null,
        ...step,
        progress: this.#seal(progress),
        checked_at: clock.now(),
        mark: newId('mark'),
      })
      .where((where) => where.and({ space, workflow, version, mark }));
    return [guard(update), ...this.#timer(space, workflow, step.due_at)];
  }

  #seal(progress: object | undefined): string | undefined {
    return progress && this.#parts.secrets.seal(stringifyJson(progress));
  }

  #timer(space: string, workflow: string, time: number | null): Change[] {
    const { dispatch } = this.#base;
    const id = `${space}:${workflow}`;
    return time === null ? dispatch.cancel(WATCH_TIMER, id) : dispatch.at(WATCH_TIMER, id, time);
  }

  async #fire(id: string): Promise<void> {
    const { store, clock } = this.#base;
    const [space = '', workflow = ''] = id.split(':');
    const watch = await this.get(space, workflow);
    if (!watch || watch.due_at === null) return;
    // A timer may fire twice, or early if another process's clock is ahead.
    if (watch.due_at > clock.now()) return store.commit(this.#timer(space, workflow, watch.due_at));
    const version = await this.#parts.workflows.version(space, workflow, watch.version);
    if (!version.fault) return this.#handlers.get(watch.kind)?.(watch, version);
    // The version cannot be read. Keep the progress, so that a corrected version continues from it.
    await this.#parts.failures.ofUnreadable(version, version.fault);
    await store.commit(this.#timer(space, workflow, clock.now() + UNREADABLE_RETRY_MS));
  }
}
