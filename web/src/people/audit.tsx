import { ChevronRight, Download, ScrollText } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { AuditEntry } from '../../../src/catalogue/results/index.ts';
import { allPages } from '../api/call.ts';
import { pathOf } from '../api/paths.ts';
import { useAction, usePaged } from '../api/queries.ts';
import { routeOf } from '../asks/decisions.tsx';
import { Failure } from '../ui/feedback.tsx';
import { sentence } from '../ui/format.ts';
import { List, useParameter } from '../ui/list.tsx';
import { Empty, Page } from '../ui/page.tsx';
import { Time } from '../ui/time.tsx';
import { Arguments } from '../ui/value.tsx';

const HAS_PAGE = /^(run_|sess_|areq_|[^:]+:(workflow|agent|connection|app):)/;
const NAMED = /:(?:workflow|agent|app):(.+)/;

async function download(format: 'csv' | 'jsonl', filter: { event?: string; subject?: string }): Promise<void> {
  const pieces = await allPages('export_audit', { format, ...filter });
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob(pieces.map(({ text }) => text)));
  link.download = `audit.${format}`;
  link.click();
  URL.revokeObjectURL(link.href);
}

export function AuditPage(): ReactNode {
  const [event] = useParameter('event');
  const [subject] = useParameter('subject');
  const entries = usePaged('list_audit', { event, subject });
  const save = useAction((format: 'csv' | 'jsonl') => download(format, { event, subject }));
  const actions = (['csv', 'jsonl'] as const).map((format) => (
    <button key={format} type="button" className="button" disabled={save.isPending} onClick={() => save.mutate(format)}>
      <Download /> {format.toUpperCase()}
    </button>
  ));
  const filter = event ?? subject;
  return (
    <Page title="Audit log" lead="Decisions, publishes, and changes to policies, keys and people." actions={actions}>
      <Failure error={save.error} />
      {filter && (
        <p>
          Only <code>{filter}</code>. <Link to="/audit">Show everything</Link>
        </p>
      )}
      <List
        of={entries}
        className="rows timeline"
        isFiltered={!!filter}
        empty={<Empty icon={ScrollText} title="Nothing is recorded yet" />}
      >
        {(entry) => <EntryRow key={entry.id} entry={entry} />}
      </List>
    </Page>
  );
}

function EntryRow({ entry: { at, event, subject, actor, details } }: { entry: AuditEntry }): ReactNode {
  const about = details.title ?? details.name ?? details.email ?? details.label ?? NAMED.exec(subject)?.[1];
  return (
    <li>
      <details>
        <summary>
          <ChevronRight />
          <span className="grow">
            <strong>{sentence(event.replace('sign_in', 'sign-in'))}</strong> {typeof about === 'string' && about}
            <small className="one-line">
              {actor.email ?? actor.name}, {routeOf(actor)}
            </small>
          </span>
          <small>
            <Time of={at} />
          </small>
        </summary>
        <div className="stack tight">
          <Arguments of={{ at, subject, ...details }} />
          <div className="links">
            {HAS_PAGE.test(subject) && <Link to={pathOf(subject)}>Open it</Link>}
            <Link to={`?${new URLSearchParams({ subject })}`}>All about it</Link>
            <Link to={`?${new URLSearchParams({ event })}`}>All of this kind</Link>
          </div>
        </div>
      </details>
    </li>
  );
}
