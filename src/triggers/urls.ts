import { LRUCache } from 'lru-cache';
import type { Secrets } from '../connections/secrets.ts';
import { Fault, isFault } from '../core/fault.ts';
import { digest, newSecret } from '../core/ids.ts';
import type { Infrastructure } from '../store/open.ts';
import type { TriggerUrlRow, UrlKind } from '../store/schema/triggers.ts';
import type { Change } from '../store/store.ts';
import type { Version, Workflows } from '../workflows/workflows.ts';

type Target = Pick<TriggerUrlRow, 'space' | 'workflow' | 'kind'>;

/** Published whenever a secret stops being valid, so that every process clears its cache. */
const REVOKED = 'trigger-url-revoked';

export function noSuchUrl(): Fault {
  return new Fault('not_found', 'No published workflow has this address. Ask its owner for the present one.');
}

/** The secret URLs that start workflows. */
export class TriggerUrls {
  readonly #infra: Infrastructure;
  readonly #secrets: Secrets;
  readonly #workflows: Workflows;
  readonly #targets = new LRUCache<string, Target>({ max: 10_000 });
  #revocations = 0;

  constructor(infra: Infrastructure, deps: { secrets: Secrets; workflows: Workflows }) {
    this.#infra = infra;
    this.#secrets = deps.secrets;
    this.#workflows = deps.workflows;
    const clear = (): void => {
      this.#revocations++;
      this.#targets.clear();
    };
    infra.dispatch.invalidates(REVOKED, { delete: clear, clear });
  }

  /** The live version that `secret` leads to. After the first time it reads nothing from the store. */
  async versionAt(secret: string): Promise<Version> {
    await this.#infra.dispatch.catchUp();
    const target = this.#targets.get(secret) ?? (await this.#lookUp(secret));
    try {
      const version = await this.#workflows.bound(target.space, target.workflow);
      if (version.definition.trigger.type === target.kind) return version;
    } catch (error) {
      if (!isFault(error, 'not_published') && !isFault(error, 'not_found')) throw error;
    }
    throw noSuchUrl();
  }

  async urlOf({ space, workflow, kind }: Target): Promise<string | undefined> {
    const row = await this.#infra.store.db
      .selectFrom('trigger_urls')
      .select('secret')
      .where((where) => where.and({ space, workflow, kind }))
      .executeTakeFirst();
    return row && this.#infra.link(pathOf(kind, this.#secrets.open(row.secret)));
  }

  /** Creates the URL unless it exists already. */
  ensure(target: Target): Change {
    return this.#infra.store.db
      .insertInto('trigger_urls')
      .values({ ...target, ...this.#fresh() })
      .onConflict((conflict) => conflict.columns(['space', 'workflow', 'kind']).doNothing());
  }

  /** Creates a new URL, and revokes the previous one. */
  rotate({ space, workflow, kind }: Target): Change[] {
    const { store, dispatch } = this.#infra;
    const fresh = this.#fresh();
    return [
      store.db
        .insertInto('trigger_urls')
        .values({ space, workflow, kind, ...fresh })
        .onConflict((conflict) => conflict.columns(['space', 'workflow', 'kind']).doUpdateSet(fresh)),
      ...dispatch.publish(REVOKED, ''),
    ];
  }

  delete(space: string, workflow: string): Change[] {
    const { store, dispatch } = this.#infra;
    return [
      store.db.deleteFrom('trigger_urls').where((where) => where.and({ space, workflow })),
      ...dispatch.publish(REVOKED, ''),
    ];
  }

  #fresh(): Pick<TriggerUrlRow, 'secret' | 'secret_digest'> {
    const secret = newSecret();
    return { secret: this.#secrets.seal(secret), secret_digest: digest(secret) };
  }

  async #lookUp(secret: string): Promise<Target> {
    const revocations = this.#revocations;
    const target = await this.#infra.store.db
      .selectFrom('trigger_urls')
      .select(['space', 'workflow', 'kind'])
      .where('secret_digest', '=', digest(secret))
      .executeTakeFirst();
    if (!target) throw noSuchUrl();
    await this.#refuseHeld(target);
    // A secret that was revoked while it was being read must not be kept.
    if (revocations === this.#revocations) this.#targets.set(secret, target);
    return target;
  }

  /** Only a restore puts a trigger on hold, and no process runs during one, so a cached URL needs no second check. */
  async #refuseHeld({ space, workflow }: Target): Promise<void> {
    const held = await this.#infra.store.db
      .selectFrom('held_triggers')
      .select('workflow')
      .where((where) => where.and({ space, workflow }))
      .executeTakeFirst();
    if (!held) return;
    throw new Fault(
      'held',
      'This trigger is held, since its server was restored from a backup, so nothing was started. Send this again once an admin has released it.',
      { details: { retry_after_seconds: 60 }, next: [{ to: 'release it', command: 'release' }] },
    );
  }
}

function pathOf(kind: UrlKind, secret: string): string {
  return `/${kind === 'form' ? 'forms' : 'hooks'}/${secret}`;
}
