import type { Asks } from '../asks/asks.ts';
import type { Announcement, Notices } from '../asks/notices.ts';
import { stepOfPath } from '../asks/repeats.ts';
import type { Fault, FaultBody } from '../core/fault.ts';
import { objectId } from '../core/ids.ts';
import { shorten } from '../core/shorten.ts';
import { errorOf } from '../engine/engine.ts';
import { RUN_FAILED_TIMER } from '../engine/programs.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Runs } from '../store/runs/runs.ts';
import type { Change } from '../store/store.ts';
import { failureNotifyOf, type Version, type Workflows } from '../workflows/workflows.ts';

type Dependencies = { runs: Runs; workflows: Workflows; notices: Notices; asks: Asks };

const MESSAGE_CHARACTERS = 2_000;

export async function failureNotifyOfRun(
  { runs, workflows }: Pick<Dependencies, 'runs' | 'workflows'>,
  id: string,
): Promise<string[]> {
  const run = await runs.get(id);
  if (run?.program !== 'workflow' || run.version === null) return [];
  return failureNotifyOf(await workflows.version(run.space, run.subject, run.version));
}

/**
 * Reports failed runs and triggers: to the workflow's `on_failure`, otherwise to the space's default, and otherwise to
 * the log.
 */
export class Failures {
  readonly #infra: Infrastructure;
  readonly #deps: Dependencies;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#deps = deps;
    infra.dispatch.handle(RUN_FAILED_TIMER, (id) => this.#ofRun(id));
  }

  /** `occasion` distinguishes one series of consecutive failures from the next. */
  async ofTrigger(version: Version, occasion: string, error: FaultBody): Promise<Change[]> {
    const recipients = await this.#recipientsOf(version, { code: error.code }, 'A trigger keeps failing');
    return this.#deps.notices.queue(this.#triggerAnnouncement(version, occasion, error), recipients);
  }

  /** Announced once for each version, however often its trigger is due. */
  async ofUnreadable(version: Version, fault: Fault): Promise<void> {
    const recipients = await this.#recipientsOf(version, { code: fault.code }, 'A version cannot be read');
    const announcement = this.#triggerAnnouncement(version, `version ${version.number}`, fault.toJSON());
    await this.#deps.notices.post(announcement, recipients);
  }

  #triggerAnnouncement({ space, key, definition }: Version, occasion: string, error: FaultBody): Announcement {
    const workflow = objectId(space, 'workflow', key);
    const message = {
      subject: `The trigger of "${definition.name || key}" keeps failing`,
      text: `${shorten(error.message, MESSAGE_CHARACTERS)}\n\nNo run starts until this is mended. The trigger is tried again by itself.`,
      url: this.#infra.link(`/workflows/${encodeURIComponent(key)}`),
      data: { workflow, error },
    };
    return { space, about: workflow, event: 'trigger.failed', occasion, cause: [workflow, error.code], message };
  }

  async #ofRun(id: string): Promise<void> {
    const { runs, workflows, notices } = this.#deps;
    const run = await runs.get(id);
    const fault = run?.state === 'failed' && errorOf(run);
    if (!fault) return;
    const { space, subject: key } = run;
    const version = await workflows.version(space, key, run.version as number);
    const error = { code: fault.code, message: String(shorten(fault.message, MESSAGE_CHARACTERS)) };
    const message = {
      subject: `"${version.definition.name}" failed`,
      text: error.message,
      url: this.#infra.link(`/runs/${id}`),
      data: { run_id: id, workflow: objectId(space, 'workflow', key), version: run.version, error },
    };
    // Never group a second failure with repeats: whoever retried the run wants to know the result.
    const isRetried = await notices.hasAny(id);
    const cause = isRetried ? undefined : [key, run.version, stepOfPath(fault.details?.step), fault.code];
    const announcement = {
      space,
      about: id,
      event: 'run.failed',
      occasion: String(run.commits),
      cause,
      message,
    } as const;
    await notices.post(announcement, await this.#recipientsOf(version, { run: id, code: error.code }, 'A run failed'));
  }

  async #recipientsOf(version: Version, fields: object, what: string): Promise<{ connection: string }[]> {
    const named = failureNotifyOf(version);
    const keys = new Set(named.length > 0 ? named : await this.#deps.asks.defaultNotify.get(version.space));
    if (keys.size === 0)
      this.#infra.log.warn(
        { workflow: version.key, ...fields },
        `${what}, and its workflow names nobody under on_failure`,
      );
    return Array.from(keys, (connection) => ({ connection }));
  }
}
