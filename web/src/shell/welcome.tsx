import { Play } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useNavigate } from 'react-router';
import type { Run } from '../../../src/catalogue/results/index.ts';
import { call } from '../api/call.ts';
import { pathOf } from '../api/paths.ts';
import { useAction, useRead } from '../api/queries.ts';
import { createSource } from '../sources/source.tsx';
import { Failure } from '../ui/feedback.tsx';
import { Copyable } from '../ui/value.tsx';
import example from './example.yaml?raw';
import { useCan } from './me.tsx';

/** Whether this person could build something, and no one has yet. Absent until that is known. */
export function useIsNewInstall(): boolean | undefined {
  const enabled = useCan('author');
  const lists = [useRead('list', { type: 'workflow' }, { enabled }), useRead('list', { type: 'agent' }, { enabled })];
  if (!enabled) return false;
  return lists.some(({ isPending }) => isPending) ? undefined : lists.every(({ data }) => data?.items.length === 0);
}

async function runExample(): Promise<Run> {
  const { id, revision } = await createSource('workflow', example);
  await call('publish', { id, expected: revision, confirm: true });
  return call('run_workflow', { id, confirm: true });
}

export function Welcome(): ReactNode {
  const navigate = useNavigate();
  const mayConnect = useCan('connect');
  const start = useAction(runExample, (run) => navigate(pathOf(run.id)));
  return (
    <div className="welcome">
      <h2>Welcome to Countersign</h2>
      <p className="muted">Agents automate your accounts here, and stop to ask before anything risky.</p>
      <ol>
        <li>
          <h3>See a run stop and ask</h3>
          <p className="muted">This publishes a two-step workflow and runs it. It needs no account.</p>
          <Failure error={start.error} />
          <button type="button" className="button primary" disabled={start.isPending} onClick={() => start.mutate()}>
            <Play /> Run the example
          </button>
        </li>
        {mayConnect && (
          <li>
            <h3>Connect an app</h3>
            <p className="muted">A database, a folder of spreadsheets, a mail server or an API.</p>
            <Link className="button" to="/apps">
              Choose an app
            </Link>
          </li>
        )}
        <li>
          <h3>Let your agent build the rest</h3>
          <p className="muted">
            Give an MCP client the command <code>countersign mcp</code>, or this address.
          </p>
          <Copyable text={new URL('mcp', document.baseURI).href} label="the MCP address" />
        </li>
      </ol>
    </div>
  );
}
