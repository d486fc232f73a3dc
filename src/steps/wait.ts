import { z } from 'zod';
import { isoTime } from '../core/clock.ts';
import { Fault, isFault } from '../core/fault.ts';
import { labelled } from '../core/form-hints.ts';
import { asText, isObject, type JsonObject, quote } from '../core/json.ts';
import { slotOf, tokenIn } from '../effects/wait-urls.ts';
import { endOfRecordedWait } from '../engine/recorded-wait.ts';
import type { ParameterInput } from '../parameters/given.ts';
import type { CallbackKey } from '../store/runs/callbacks.ts';
import { allSteps } from '../workflows/definition.ts';
import { queryWithoutSecrets } from '../workflows/query-reads.ts';
import { identifier, outcome, shorthand } from '../workflows/schema.ts';
import { defineStep, type RunContext } from './define.ts';
import { fillExpiry, readExpiry } from './expiry.ts';

interface WaitBody {
  /** The id of the step whose URL this one waits at, if that is not its own. */
  urlOf?: string;
  url: ParameterInput;
  expiresIn?: ParameterInput;
  writtenExpiry?: string | number;
  continuesOnExpiry: boolean;
}

const NO_REQUEST = { body: null, headers: {}, query: {} };

/** Pauses the run until a request reaches its secret URL, and gives that request. */
export const wait = defineStep({
  key: 'wait',
  label: 'Wait',
  description: 'Pause until another system calls a secret URL.',
  icon: 'bell',
  schema: {
    wait: shorthand(
      z.strictObject(
        {
          expires_in: labelled(z.union([z.string(), z.number()]).optional(), 'Wait at most', { control: 'duration' }),
          on_expire: labelled(outcome.optional(), 'If no call comes'),
          url_of: labelled(identifier.optional(), 'Share the URL of step', { advanced: true }),
        },
        'expected a mapping such as {expires_in: 3d}. This step waits for a callback: to pause for a time, use delay',
      ),
      z.literal([true, null]),
      () => ({}),
    ),
  },
  failureKeys: ['on_error'],

  read({ wait: { expires_in, on_expire, url_of } }, reader): WaitBody {
    if (on_expire !== undefined && expires_in === undefined) {
      const message = 'The wait never expires, so on_expire does nothing.';
      reader.report(['wait', 'on_expire'], { code: 'missing_key', message, fix: 'Add expires_in.' });
    }
    return {
      urlOf: url_of,
      url: reader.value(`{{ waits["${url_of ?? reader.id}"].url }}`, ['wait', 'url_of']),
      expiresIn: readExpiry(reader, expires_in, 'wait'),
      writtenExpiry: expires_in,
      continuesOnExpiry: on_expire === 'continue',
    };
  },

  hasUrl: ({ urlOf }) => urlOf === undefined,

  outputShape: () => ({ body: null, headers: null, query: null, expired: false }),

  summary: ({ urlOf, writtenExpiry }) =>
    `Wait for ${urlOf ? `the callback of ${urlOf}` : 'a callback'}${writtenExpiry ? `, at most ${writtenExpiry}` : ''}`,

  interpretsMock: true,

  // It must still take a callback that was accepted, or close its URL.
  hasWorkToFinish: (records, path) => records.step(path)?.status === 'waiting',

  async run(body, context) {
    const { execution, path, services } = context;
    const { callbacks } = services.runs;
    const url = asText(await context.fill(body.url));
    const key = tokenIn(url) as CallbackKey;
    // A step that is retried after it expired begins a new wait at the same URL.
    if (execution.recall(path)?.status !== 'waiting') {
      const until = await expiryOf(body, context);
      execution.record({ path, status: 'waiting', awaits: 'callback', input: shown(url, until), until }, [
        callbacks.reopen(key),
      ]);
    }
    const until = body.expiresIn && endOfRecordedWait(execution, path, 'waiting', services.clock.now());
    context.releaseMemory();
    const timeout = await execution
      .sleep(typeof until === 'number' ? until : Infinity, async () => (await callbacks.status(key)) === 'filled')
      .catch((error) => (isFault(error, 'timed_out') ? error : Promise.reject(error)));
    if ((await callbacks.status(key)) === 'open' && isLastAtUrl(body, context, key)) {
      execution.record({ path, status: 'waiting' }, [callbacks.close(key)]);
      await execution.save();
    }
    const request = await callbacks.payload(key);
    if (request) {
      // Only the step knows which version reads the request, so the stored one has had its whole query until now.
      const sent = (request.query ?? {}) as JsonObject;
      const query = await queryWithoutSecrets(sent, context.frame.version, services.workflows);
      if (query !== sent)
        execution.record({ path, status: 'waiting' }, [callbacks.replace(key, { ...request, query })]);
      return { ...request, query, expired: false };
    }
    if (timeout) throw timeout;
    return afterExpiry(body);
  },

  async mock(body, context) {
    const { execution, path, mocked = {} } = context;
    const input = shown(asText(await context.fill(body.url)), await expiryOf(body, context));
    execution.record({ path, status: 'begun', input, mocked: { would_wait_for_callback: true } });
    if (!isObject(mocked) || Object.keys(mocked).some((name) => name !== 'expired' && !(name in NO_REQUEST))) {
      throw new Fault(
        'invalid_request',
        `The mock is ${quote(mocked)}. Give the request as {body, headers, query}, or {expired: true}.`,
      );
    }
    return mocked.expired === true ? afterExpiry(body) : { ...NO_REQUEST, body: {}, ...mocked, expired: false };
  },

  async replay({ urlOf, expiresIn, continuesOnExpiry }, context, replay) {
    const callback = {
      url_of: urlOf,
      expires_in_ms: await fillExpiry(context, expiresIn),
      on_expire: continuesOnExpiry ? 'continue' : undefined,
    };
    return replay.exchange(context, { kind: 'wait', request: { callback } });
  },
});

async function expiryOf({ expiresIn }: WaitBody, context: RunContext): Promise<number | undefined> {
  const length = await fillExpiry(context, expiresIn);
  return length === undefined ? undefined : context.services.clock.now() + length;
}

/** The step's input, as a run shows it. */
function shown(url: string, until: number | undefined): JsonObject {
  return { url, expires_at: until === undefined ? undefined : isoTime(until) };
}

function afterExpiry({ continuesOnExpiry }: WaitBody): JsonObject {
  if (continuesOnExpiry) return { ...NO_REQUEST, expired: true };
  throw new Fault('expired', 'No callback came in time. Allow it more time, or go on with on_expire: continue.');
}

/** A URL stays open after an expiry if another step, or a later round of this one, may still wait at it. */
function isLastAtUrl({ urlOf }: WaitBody, { step, frame, execution }: RunContext, { slot }: CallbackKey): boolean {
  const owner = urlOf ?? step.id;
  const sharing = allSteps(frame.version.definition.steps).filter(
    ({ id, kind, body }) => kind === step.kind && ((body as WaitBody).urlOf ?? id) === owner,
  );
  const isOtherWaiting = sharing.some(
    ({ id }) => id !== step.id && execution.recall(frame.parent.step(id))?.status === 'waiting',
  );
  return sharing.at(-1) === step && !isOtherWaiting && slot === slotOf(frame.parent.step(owner));
}
