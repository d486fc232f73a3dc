// The part of the chaos test that covers a step's session, its evaluations, and presses in a chat. It has a space of its own,
// so that nothing else answers its asks.
import { setTimeout as delay } from 'node:timers/promises';
import { expect } from 'vitest';
import { eventually, linkedMember } from '../chat/support.ts';
import { judging, POLITE } from '../evaluations/setup.ts';
import { newSpace } from '../identity/support.ts';
import { scriptedModel } from '../support/model.ts';
import { telegramService } from '../support/telegram.ts';
import { source } from '../support/workflows.ts';

const TURNS_IN_SESSION = 3;
const PATIENCE = { timeout: 120_000, interval: 200 };

const STEPS = [
  { id: 'talk', agent: { name: 'Support', input: 'Word {{ trigger.input.n }}', session: '{{ trigger.input.key }}' } },
  { id: 'keep', checkpoint: { title: 'Keep {{ trigger.input.n }}?', notify: 'chat' } },
];

/** `callWith` gives a function that repeats an operation, with that key, until a server answers. */
export async function prepareTalks({ owner, callWith }) {
  const [space, chat, model] = [await newSpace(owner), await telegramService(), await scriptedModel(judging)];
  await model.connect(space);
  const settings = { ...chat.settings, noticesTo: chat.group };
  await space.call('create_connection', { app: 'telegram', name: 'chat', shared: true, settings });
  await eventually(chat.readers);
  const approver = await linkedMember(space, chat, 'finance');
  await approver.web.call('choose_channel', { connection: 'chat', chosen: false });
  await space.call('create', { type: 'agent', source: 'name: Support\nmodel: {connection: llm, name: scripted}' });
  const rubric = { rubric: 'support', enabled: true, frequency: 'per_turn', daily_limit: 10_000, criteria: [POLITE] };
  await space.call('update_rubric', { ...rubric, confirm: true });
  const { id } = await space.publish(source(STEPS, { name: 'Talk', output: '{{ steps.talk.output.session_id }}' }));
  const call = callWith((await space.call('create_key', { name: 'chaos', scopes: ['read', 'run'] })).key);

  const runs = [];
  const pressed = new Set();
  const refusals = [];
  /** As a person would, it presses until it is told that the ask is accepted. If that was untrue, the run waits for ever. */
  const pressNew = () => {
    for (const post of chat.posts.filter((each) => each.buttons.length > 0 && !pressed.has(each))) {
      pressed.add(post);
      void approver.click(post, 'Accept').then((note) => {
        if (/^(Accepted|It was accepted already)/.test(note)) return;
        pressed.delete(post);
        if (note) refusals.push(note);
      });
    }
  };
  const stateOf = async (run) => {
    pressNew();
    const { state, error } = await call('fetch', { id: run });
    if (error?.code === 'crashed_server') await call('retry_run', { id: run, confirm: true, wait_seconds: 0 });
    return state;
  };
  const results = async (cursor = undefined) => {
    const { items, next_cursor } = await call('list_evaluation_results', { rubric: 'support', cursor });
    return next_cursor ? [...items, ...(await results(next_cursor))] : items;
  };

  return {
    /** Starts `count` talks in all, keeping pace with `share`, which goes from 0 to 1. */
    async send(count, share) {
      for (let n = 1; n <= count; n++) {
        while (share() < n / count) await delay(10);
        const input = { n, key: Math.ceil(n / TURNS_IN_SESSION) };
        const run = await call('run_workflow', { id, input, idempotency_key: `${n}`, confirm: true, wait_seconds: 0 });
        runs.push({ id: run.id, n });
        pressNew();
      }
    },

    async check() {
      for (const { id: run, n } of runs) {
        await expect.poll(() => stateOf(run), PATIENCE).toBe('completed');
        const { session } = await call('retrieve_session', { session_id: (await call('fetch', { id: run })).output });
        const said = session.messages.map(({ content }) => content).filter((text) => text.endsWith(`Word ${n}`));
        expect(said).toEqual([`Word ${n}`, `You said: Word ${n}`]);
      }
      // A judging that the kills have had set aside ends as failed, which its result says.
      const ends = async () => (await results()).map(({ status, error }) => error?.code ?? status);
      await expect.poll(ends, PATIENCE).toEqual(runs.map(() => expect.stringMatching(/^(completed|crashed_server)$/)));
      expect(model.refused).toEqual([]);
      return {
        talks: runs.length,
        messages: chat.posts.filter(({ text }) => text.includes('Keep')).length,
        refusals,
        judged: (await ends()).filter((end) => end === 'completed').length,
      };
    },
  };
}
