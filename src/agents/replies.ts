/** Asks a model for one reply, and keeps it in the journal. Both the agent loop and a `model` step are built on this. */
import type { AppContext } from '../apps/app.ts';
import type { Apps } from '../apps/apps.ts';
import { providerOf } from '../apps/builtin/models/index.ts';
import type { Provider } from '../apps/builtin/models/providers.ts';
import { type ModelRequest, requestModel } from '../apps/builtin/models/request.ts';
import type { AppCaller } from '../apps/caller.ts';
import type { Clock } from '../core/clock.ts';
import { errorKind } from '../core/error-codes.ts';
import { Fault, isFault } from '../core/fault.ts';
import { LIMITS } from '../core/limits.ts';
import { shorten } from '../core/shorten.ts';
import { type Execution, noteEntry } from '../effects/execution.ts';
import type { Frame } from '../engine/frame.ts';
import { endOfRecordedWait } from '../engine/recorded-wait.ts';
import { backoffMs } from '../engine/retry.ts';
import { defineNote } from '../store/journal/entries.ts';
import type { Path } from '../store/journal/path.ts';
import type { Change } from '../store/store.ts';
import { type Attachment, type ModelReply, promptOf, replyOf, type TranscriptEntry, textOf } from './messages.ts';
import type { ToolSchema } from './tool-schemas.ts';

export interface ReplyDependencies {
  apps: Apps;
  appCaller: AppCaller;
  clock: Clock;
}

export interface ReplyRequest extends Pick<ModelRequest, 'onText' | 'isSingle'> {
  /** The id that the reply gets. */
  id: string;
  /** The key of the connection. */
  connection: string;
  model: { name: string; max_output_tokens?: number };
  /** The paragraphs of the system prompt. */
  system: (string | false | undefined)[];
  history: readonly TranscriptEntry[];
  files?: ReadonlyMap<string, Attachment>;
  tools: ReadonlyMap<string, ToolSchema>;
}

/** The model's reply in full. A replay takes it from the journal. */
export const REPLY = defineNote<ModelReply>('reply');

const MODEL_MS = 600_000;
const RETRY = { attempts: 3, backoffMs: 1_000, maxBackoffMs: 60_000 };

export function cutOffFault(): Fault {
  return new Fault(
    'reply_cut_off',
    "The model's reply was cut off by its limit of output or by a filter. Ask for less, or raise max_output_tokens.",
  );
}

export class Replies {
  readonly #deps: ReplyDependencies;
  readonly #execution: Execution;
  readonly #deadline: Frame['deadline'];

  constructor(deps: ReplyDependencies, { execution, deadline }: Pick<Frame, 'execution' | 'deadline'>) {
    this.#deps = deps;
    this.#execution = execution;
    this.#deadline = deadline;
  }

  /**
   * The reply that is recorded at `path`, or else the one that `request` gets, once it is on disk together with the
   * changes of `store`. An error that may pass is tried again.
   */
  async recorded(
    path: Path,
    request: () => Promise<ModelReply>,
    store?: (reply: ModelReply) => Change[],
  ): Promise<ModelReply> {
    const execution = this.#execution;
    const deadline = this.#deadline;
    const { clock } = this.#deps;
    const known = execution.records.note(path, REPLY);
    if (known) return known;
    for (;;) {
      const { attempt = 1 } = execution.recall(path) ?? {};
      await execution.sleep(endOfRecordedWait(execution, path, 'retrying', clock.now()) ?? 0);
      // Saving detects a cancellation, so no tokens are spent on a run that has been cancelled.
      await execution.save();
      await execution.yieldIfNeeded();
      if (deadline && clock.now() >= deadline.time)
        throw new Fault('timed_out', `The timeout of ${deadline.step} ran out. Allow it more time.`);
      try {
        execution.record({ path, status: 'begun' });
        const reply = await request();
        execution.append(noteEntry(path, REPLY, reply));
        const output = { text: shorten(textOf(reply), LIMITS.resultCharacters), usage: reply.usage };
        execution.record({ path, status: 'completed', output }, store?.(reply));
        await execution.save();
        return reply;
      } catch (error) {
        if (!isFault(error)) throw error;
        // A request that has used up its whole time is not repeated unasked, since it may have been paid for.
        const isTransient = errorKind(error.code).retry === 'later' && error.code !== 'timed_out';
        const waitMs = isTransient ? backoffMs(RETRY, attempt, error) : undefined;
        if (waitMs === undefined || waitMs > RETRY.maxBackoffMs) {
          execution.record({ path, status: 'failed', error: error.toJSON() });
          throw error;
        }
        const next = { attempt: attempt + 1, until: clock.now() + waitMs };
        execution.record({ path, status: 'retrying', error: error.toJSON(), ...next });
      }
    }
  }

  /** Sends one request, for the reply at `path`. */
  async request(path: Path, request: ReplyRequest): Promise<ModelReply> {
    const { apps, appCaller, clock } = this.#deps;
    const { run, signal } = this.#execution;
    const { id, system, history, files, tools, isSingle, onText } = request;
    const connected = await apps.bound(run.space, request.connection);
    const model = `${connected.app.key}/${request.model.name}`;
    const leftMs = Math.max((this.#deadline?.time ?? Number.POSITIVE_INFINITY) - clock.now(), 1);
    const send = (context: AppContext): ReturnType<typeof requestModel> =>
      requestModel(providerOf(connected.app.key) as Provider, context, {
        model: request.model.name,
        maxOutputTokens: request.model.max_output_tokens,
        prompt: [{ role: 'system', content: system.filter(Boolean).join('\n\n') }, ...promptOf(history, model, files)],
        tools: [...tools].map(([name, { description, inputSchema }]) => ({
          type: 'function',
          name,
          description,
          inputSchema,
        })),
        signal,
        isSingle,
        onText,
      });
    const answer = await appCaller.call(connected, Math.min(MODEL_MS, leftMs), send, undefined, undefined, 'patient');
    return replyOf(answer, { id, model, path }, history);
  }

  /**
   * Fails on an unusable final reply, and removes it from the journal so that a retry of the step asks the model for
   * another.
   */
  refuse(path: Path, fault: Fault): Fault {
    this.#execution.append(noteEntry(path, REPLY, undefined));
    this.#execution.record({ path, status: 'failed', error: fault.toJSON() });
    return fault;
  }
}
