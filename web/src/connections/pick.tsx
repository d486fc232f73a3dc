import { FileSpreadsheet, FolderOpen } from 'lucide-react';
import { type ReactNode, useEffect } from 'react';
import { useHref, useParams } from 'react-router';
import type { Option } from '../../../src/catalogue/results/index.ts';
import { asText } from '../../../src/core/json.ts';
import { call } from '../api/call.ts';
import { pathOf } from '../api/paths.ts';
import { useAction, usePaged, useRead } from '../api/queries.ts';
import { useIdOf } from '../shell/me.tsx';
import { Failure, Loaded, Loading, Notice } from '../ui/feedback.tsx';
import { List, Row, useSearch } from '../ui/list.tsx';
import { Empty, Page, Section, SoloPage } from '../ui/page.tsx';
import { pickFromGoogle } from './google-picker.ts';

type Change = 'pick_file' | 'unpick_file';

export function PickPage(): ReactNode {
  const connection = useIdOf('connection', useParams().key);
  const googlePage = useHref(`${pathOf(connection)}/pick/google`);
  const query = useRead('list_pickable_files', { connection });
  const change = useAction(({ operation, file }: { operation: Change; file: Option }) =>
    call(operation, { connection, file: asText(file.id) }),
  );
  const row = (file: Option, label: string, operation: Change): ReactNode => (
    <Row key={asText(file.id)} icon={FileSpreadsheet} title={file.label}>
      <button
        type="button"
        className="button"
        aria-label={`${label} ${file.label}`}
        disabled={change.isPending}
        onClick={() => change.mutate({ operation, file })}
      >
        {label}
      </button>
    </Row>
  );
  return (
    <Loaded query={query}>
      {({ connection: name, picked, picker }) => (
        <Page
          title="Pick files"
          lead={`Workflows and agents reach only the files of ${name} that you pick here.`}
          back={{ to: pathOf(connection), label: name }}
          narrow
        >
          <Failure error={change.error} />
          {change.isSuccess && change.variables.operation === 'pick_file' && (
            <Notice tone="good">
              {change.variables.file.label} is picked. If an agent sent you here, tell it to go on.
            </Notice>
          )}
          {picked.length > 0 && (
            <Section title="Picked">
              <ul className="rows">{picked.toReversed().map((file) => row(file, 'Withdraw', 'unpick_file'))}</ul>
            </Section>
          )}
          {picker ? (
            <div className="row">
              {/* A full page load, because only that page's content security policy allows Google's script. */}
              <a className="button primary" href={googlePage}>
                Pick from Google Drive
              </a>
            </div>
          ) : (
            <Files connection={connection}>
              {(file) => row(file, picked.some(({ id }) => id === file.id) ? 'Pick again' : 'Pick', 'pick_file')}
            </Files>
          )}
        </Page>
      )}
    </Loaded>
  );
}

function Files({ connection, children }: { connection: string; children: (file: Option) => ReactNode }): ReactNode {
  const [search, searchBox] = useSearch('Search files');
  const files = usePaged('list_pickable_files', { connection, search });
  return (
    <Section title="All files">
      <div className="filters">{searchBox}</div>
      <List of={files} isFiltered={!!search} empty={<Empty icon={FolderOpen} title="It has no files to pick" />}>
        {children}
      </List>
    </Section>
  );
}

/** This page is entered and left by a full page load, so Google's script never runs alongside the rest of the app. */
export function GooglePickPage(): ReactNode {
  const connection = useIdOf('connection', useParams().key);
  const pickPage = useHref(`${pathOf(connection)}/pick`);
  const { mutate: pick, error } = useAction(async () => {
    const { picker } = await call('list_pickable_files', { connection });
    const file = picker && (await pickFromGoogle(picker));
    if (file) await call('pick_file', { connection, file });
    location.replace(pickPage);
  });
  useEffect(() => pick(), [pick]);
  return (
    <SoloPage title="Pick from Google Drive">
      {error ? <Failure error={error} /> : <Loading />}
      <a href={pickPage}>Go back</a>
    </SoloPage>
  );
}
