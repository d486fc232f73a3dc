import type * as Result from '../../catalogue/results/index.ts';
import type { runOperations } from '../../catalogue/runs.ts';
import { Fault } from '../../core/fault.ts';
import { givesInlineFiles } from '../../core/files.ts';
import { workflowRun } from '../../engine/programs.ts';
import { Records } from '../../store/journal/records.ts';
import { isFinished } from '../../store/runs/states.ts';
import { retryOnConflict } from '../../store/store.ts';
import { chosenTrigger } from '../../workflows/trigger.ts';
import { sessionOrAsksView } from '../agents/index.ts';
import type { Call } from '../call.ts';
import { waitMsOf } from '../call.ts';
import { filesOfCaller, receiveFiles } from '../files/caller-files.ts';
import type { Handlers } from '../handler.ts';
import { mockedRun, mockNote, type PlannedRun } from './mocked-run.ts';
import { namedRunView } from './resource.ts';
import { retryHandlers } from './retrying.ts';
import { isSameInput } from './same-input.ts';
import { type Start, startData } from './start.ts';
import { findRun, isPrivate, runSessionView, runView } from './view.ts';

async function liveRun(id: string, start: Start, call: Call): Promise<PlannedRun> {
  const { services, space, principal } = call;
  const version = await services.workflows.live(space, id);
  const { definition } = version;
  const trigger = startData(definition, chosenTrigger(definition, start.trigger), start, services.clock.now());
  call.confirm({ summary: `Run version ${version.number} of "${version.definition.name}", with real effects.` });
  return {
    newRun: await workflowRun(version, 'manual', trigger, services.clock.now(), principal.personId),
    title: version.definition.name,
    language: version.language,
  };
}

async function sessionOf(
  id: string,
  options: { waitMs: number; cursor?: string },
  call: Call,
): Promise<{ session: Result.AnySession; stream_cursor: string | null }> {
  if (!id.startsWith('run_')) return sessionOrAsksView(id, options, call);
  await findRun(id, call);
  return {
    session: await runSessionView(await call.services.engine.wait(id, options.waitMs), call),
    stream_cursor: null,
  };
}

export const runHandlers: Handlers<typeof runOperations> = {
  async run_workflow({ id, mock, idempotency_key: key, wait_seconds, ...start }, call) {
    const { engine, runs } = call.services;
    const { newRun, title, language, replyTo, abridge, note } = await (mock
      ? mockedRun(id, start, mock, call)
      : liveRun(id, start, call));
    // The prefix keeps the keys of real runs, mocked runs and webhooks from colliding.
    if (key) newRun.idempotency_key = `${newRun.cause}:${key}`;
    const { input, files } = await receiveFiles(newRun.input, call, !givesInlineFiles(language));
    const started = await engine.start(Object.assign(newRun, { input, files }), waitMsOf(wait_seconds));
    if (!started.isNew) {
      started.records ??= await runs.journals.read(started.run);
      // A schedule's `time` comes from the clock unless the caller gave it, and then differs between repeats.
      const ignored = start.input && 'time' in start.input ? {} : { time: null };
      const isSame = await isSameInput(call.services, [await runs.data.load(started.records.input), input], ignored);
      await files?.discard();
      if (!isSame) {
        throw new Fault(
          'conflict',
          `The idempotency_key started ${started.run.id} with other input, so nothing was started. Use a new key for new input.`,
        );
      }
    }
    // After a failure any output may hold its cause.
    const isAbridged = call.reader === 'mcp' && started.run.state === 'completed';
    const view = Object.assign(await runView(started, call, isAbridged ? abridge : undefined), { title });
    return mock ? { ...view, note: mockNote(view, mock) ?? note, ...(await replyTo?.(started)) } : view;
  },

  async retrieve_session({ session_id, wait_seconds = 0, cursor }, call) {
    return { session: (await sessionOf(session_id, { waitMs: waitMsOf(wait_seconds), cursor }, call)).session };
  },

  async resolve_session_approvals({ session_id, approval_responses, wait_seconds }, call) {
    const { decider, engine } = call.services;
    const isRun = session_id.startsWith('run_');
    const uploads = await filesOfCaller(
      approval_responses.map(({ response }) => response?.values ?? null),
      call,
    );
    const results = await decider
      .decide(
        call.caller,
        session_id,
        approval_responses,
        (summary, urls) => call.confirm({ summary, byPerson: true, details: { urls } }),
        { uploads },
      )
      .catch(async (error) => {
        // If the session does not exist, report that rather than that it has no pending asks.
        if (error.code === 'session_not_awaiting_approval') await sessionOf(session_id, { waitMs: 0 }, call);
        throw error;
      });
    const waitMs = waitMsOf(wait_seconds);
    if (!isRun) return { ...(await sessionOrAsksView(session_id, { waitMs, hasAnswered: true }, call)), results };
    const settled = await engine.wait(session_id, waitMs);
    // Someone who answers an ask of another person's test or session must not see what the run returned.
    const shown = (await isPrivate(settled.run, call))
      ? { run: { ...settled.run, error: null }, records: new Records() }
      : settled;
    return { session: await runSessionView(shown, call), results, stream_cursor: null };
  },

  cancel_run: ({ id }, call) =>
    retryOnConflict(async () => {
      const { store, engine, audit } = call.services;
      const run = await findRun(id, call);
      if (!isFinished(run.state))
        await store.commit([...engine.cancel(run), audit.entry(call.caller, 'run.cancelled', id)]);
      return namedRunView({ run: await findRun(id, call) }, call);
    }),

  ...retryHandlers,
};
