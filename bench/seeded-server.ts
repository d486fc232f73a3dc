// A server that has one of each thing, or very many.
import { stringify } from 'yaml';
import { copyRows, copyRun, idOf, openStore, padded } from './copy-rows.ts';
import { startCounter } from './counter.ts';
import { countersign, newEnvironment, type Server, serve } from './countersign.ts';
import { end } from './processes.ts';
import { seed } from './seed.ts';
import { createShop } from './tour/connections.ts';
import { criteriaOf, waitForResult } from './tour/evaluations.ts';
import { documentOf } from './tour/knowledge.ts';
import { skillOf } from './tour/skills.ts';
import { startModel } from './tour/stand-ins.ts';
import { confirm, type Result, rulesOf, SIZES, type TimedCall, times } from './tour/tour.ts';

/** What a full store has, besides the runs of `seed`. */
const FULL = {
  acceptedAsks: 50_000,
  rejectedAsks: 10_000,
  allowedCalls: 100_000,
  /** Each has a file and an evaluation. */
  sessions: 50_000,
  stateKeys: 100_000,
  rules: 200,
  workflows: 1_000,
  agents: 200,
  connections: 100,
  skills: 100,
  documents: 100,
};

/** The ids of what a full store has many copies of. */
interface Originals {
  accepted: string;
  rejected: string;
  allowed: string;
  session: string;
}

const REFUND = {
  name: 'refund',
  steps: [
    { id: 'count', state: { op: 'add', key: 'total' } },
    {
      id: 'save',
      app: 'sqlite',
      action: 'insertRow',
      connection: 'shop',
      params: { table: 'orders', fields: { c0: '{{ trigger.input.customer }}' } },
    },
  ],
};

/** Through the API, makes what the tour expects to find: shop, refund, llm, helper and policies. */
async function createOriginals(server: Server, isFull: boolean): Promise<Originals> {
  const call: TimedCall = (name, input = {}) => server.call(name, input);
  const many = (count: number, make: (index: number) => Promise<Result>): Promise<Result[]> =>
    Promise.all(times(isFull ? count : 1, make));
  const settings = { path: createShop(SIZES.small) };
  await call('create_connection', { app: 'sqlite', name: 'shop', settings, ask_policy: 'writes', shared: true });
  await call('set_rules', { connection: 'shop', rules: rulesOf(isFull ? FULL.rules : 1), confirm });
  await server.publish(REFUND);
  const refund = async (customer: string, action?: string): Promise<string> => {
    const { id, pending_approvals } = await call('run_workflow', { id: 'refund', input: { customer }, confirm });
    if (!action) return id;
    const approval_responses = [{ action_request_id: pending_approvals[0].action_request_id, action }];
    await call('resolve_session_approvals', { session_id: id, approval_responses, confirm });
    return id;
  };

  await call('create_connection', { app: 'openai-compatible', name: 'llm', settings: { baseUrl: await startModel() } });
  const agent = (name: string): Promise<Result> =>
    call('create', {
      type: 'agent',
      source: stringify({ name, model: { connection: 'llm', name: 'gpt-4o' }, instructions: 'Help.' }),
    });
  await agent('helper');
  await agent('other');
  const { session } = await call('create_session', { agent_id: 'helper', input: 'file with notes', confirm });
  await call('update_rubric', { rubric: 'helper', criteria: criteriaOf(5), confirm });
  await waitForResult(call, (await call('evaluate_sessions', { rubric: 'helper', confirm })).queued[0].evaluation_id);

  await call('create_connection', { app: 'knowledge', name: 'policies' });
  await many(FULL.documents, (n) =>
    call('add_document', { connection: 'policies', name: `${n}.md`, text: documentOf(50_000, n * 1_000), confirm }),
  );
  await many(FULL.skills, (n) => call('create_skill', { files: skillOf(`skill-${n}`, 'Be brief.', 1) }));
  await many(FULL.connections, (n) => call('create_connection', { app: 'http', name: `api-${n}` }));
  await call('set_vars', { vars: { limit: 100 }, confirm });
  const steps = times(20, (n) => ({ id: `s${n}`, if: 'trigger.input.n > vars.limit', set: '{{ trigger.input.n }}' }));
  await server.publish({ name: 'other', steps });
  return {
    accepted: await refund('a regular', 'accept'),
    rejected: await refund('a stranger', 'reject'),
    allowed: await refund('customer 0'),
    session: session.id,
  };
}

async function copyOriginals(
  environment: Record<string, string>,
  { accepted, rejected, allowed, session }: Originals,
): Promise<void> {
  const db = await openStore(environment);
  await copyRun(db, accepted, FULL.acceptedAsks, 'b');
  await copyRun(db, rejected, FULL.rejectedAsks, 'c');
  await copyRun(db, allowed, FULL.allowedCalls, 'd');
  await copyRows(db, 'state', `key = 'total'`, FULL.stateKeys, { key: `'total:' || i` });

  const other = `'other-' || i`;
  const source = `replace(source, 'other', ${other})`;
  await copyRows(db, 'workflows', `key = 'other'`, FULL.workflows, { key: other, name: other, source });
  await copyRows(db, 'versions', `workflow = 'other'`, FULL.workflows, { workflow: other, source });
  await copyRows(db, 'agents', `key = 'other'`, FULL.agents, { key: other, name: other });
  await copyRows(db, 'agent_versions', `agent = 'other'`, FULL.agents, { agent: other, source });

  const file = await db.value(`select id from artifacts where session_id = '${session}'`);
  const [session_id, fileId] = [idOf('sess', 'i', 'e'), `'file_' || ${padded('i', String(file).length - 5)}`];
  const copy = (table: string, where: string, changed: Record<string, string>): Promise<void> =>
    copyRows(db, table, where, FULL.sessions, changed);
  const ofSession = `session_id = '${session}'`;
  await copy('sessions', `id = '${session}'`, { id: session_id, created_at: `created_at - ${FULL.sessions} + i` });
  await copy('session_entries', ofSession, { session_id, entry: `replace(entry, '${file}', ${fileId})` });
  await copy('evaluations', ofSession, { id: idOf('eval', 'i', 'e'), session_id });
  await copy('artifacts', ofSession, { id: fileId, session_id });
  await copy('files', `id = '${file}'`, { id: fileId });
  await copy('file_holders', `holder = '${session}'`, { holder: session_id, file: fileId });
  await copy('large_values', `run_id = '${file}'`, { run_id: fileId });
  await db.close();
}

export async function startSeededServer(
  isFull: boolean,
  environment = newEnvironment(),
): Promise<{ server: Server; environment: Record<string, string> }> {
  const first = await serve(environment);
  const originals = await createOriginals(first, isFull);
  await end(first.child);
  await seed(countersign(environment), environment, await startCounter(), isFull);
  if (isFull) await copyOriginals(environment, originals);
  return { server: await serve(environment), environment };
}
