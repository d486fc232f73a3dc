import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { fetchId } from '../../../src/catalogue/fetch-id.ts';
import type { Connection, OutlineStep, Workflow, WrittenStep } from '../../../src/catalogue/results/index.ts';
import type { InputOf } from '../../../src/catalogue/types.ts';
import { isObject, type JsonObject } from '../../../src/core/json.ts';
import { call, fetchInFull } from '../api/call.ts';
import { keyIn } from '../api/paths.ts';
import { useAll } from '../api/queries.ts';
import { useApp } from '../connections/connection.ts';
import { useCan } from '../shell/me.tsx';
import { ConfirmButton } from '../ui/dialog.tsx';
import { Loaded } from '../ui/feedback.tsx';
import { Choice, Field } from '../ui/form.tsx';
import { Code } from '../ui/value.tsx';
import { StepForm } from './step-form.tsx';

type EditOp = InputOf<'edit_source'>['ops'][number];

interface PanelProps {
  workflow: Workflow;
  /** Absent for a new one. */
  step?: OutlineStep;
  onDone: () => void;
}

export function StepPanel({ workflow, step, onDone }: PanelProps): ReactNode {
  const connections = useAll('connection');
  const edit = async (op: EditOp, expected: number): Promise<void> => {
    await call('edit_source', { id: workflow.id, expected, ops: [op] });
    onDone();
  };
  return (
    <Loaded query={connections} inPart>
      {(all) =>
        step ? (
          <ExistingStep workflow={workflow} step={step} connections={all} edit={edit} />
        ) : (
          <NewStep workflow={workflow} connections={all} edit={edit} />
        )
      }
    </Loaded>
  );
}

interface StepProps {
  workflow: Workflow;
  connections: Connection[];
  edit: (op: EditOp, expected: number) => Promise<void>;
}

function ExistingStep(props: StepProps & { step: OutlineStep }): ReactNode {
  const id = fetchId('workflow', props.workflow.id, 'step', props.step.id);
  // Read only when the form opens. A save names this revision, so it cannot overwrite someone else's later change.
  const query = useQuery({
    queryKey: ['step', id],
    queryFn: () => fetchInFull(id, 'step'),
    staleTime: 'static',
    gcTime: 0,
  });
  return (
    <Loaded query={query} inPart>
      {(written) => <StepEditor {...props} written={written} />}
    </Loaded>
  );
}

function StepEditor({
  step,
  written,
  connections,
  ...props
}: StepProps & { step: OutlineStep; written: WrittenStep }): ReactNode {
  const mayAuthor = useCan('author');
  const edit = (op: EditOp): Promise<void> => props.edit({ step: step.id, ...op }, written.revision);
  const remove = (
    <ConfirmButton label="Delete step" look="caution" danger act={() => edit({ action: 'delete' })}>
      It is taken out of the draft. The live version does not change.
    </ConfirmButton>
  );
  const { app, action } = step;
  const connection = step.connection ?? connections.find((each) => keyIn(each.app) === app)?.id;
  // A draft with errors can have params that are not a mapping, which only the source editor can mend.
  if (mayAuthor && app && action && connection && isObject(written.params)) {
    return (
      <>
        <p className="muted">
          <code>{action}</code> on {keyIn(connection)}
        </p>
        <StepForm
          target={{ app, action, connection }}
          written={written.params}
          save={(params) => edit({ params })}
          beside={remove}
        />
      </>
    );
  }
  return (
    <>
      <Code>{written.text}</Code>
      {mayAuthor && (
        <div className="row buttons">
          <Link className="button" to="?tab=source">
            Edit the source
          </Link>
          {remove}
        </div>
      )}
    </>
  );
}

function NewStep({ workflow, connections, edit }: StepProps): ReactNode {
  const [connection, setConnection] = useState<Connection>();
  return (
    <>
      <Field label="Connection" hint="Steps that are not an app's action are written in the source.">
        <select onChange={(event) => setConnection(connections.find(({ id }) => id === event.target.value))}>
          <option value="">Choose…</option>
          {connections.map(({ id, title, app }) => (
            <option key={id} value={id}>
              {title} ({keyIn(app)})
            </option>
          ))}
        </select>
      </Field>
      {connection && <NewAction key={connection.id} workflow={workflow} connection={connection} edit={edit} />}
    </>
  );
}

function NewAction({
  workflow,
  connection,
  edit,
}: Omit<StepProps, 'connections'> & { connection: Connection }): ReactNode {
  const { steps, revision } = workflow;
  const [action, setAction] = useState('');
  const [id, setId] = useState('');
  const [after, setAfter] = useState(steps.findLast(({ parent }) => !parent)?.id);
  const [approval, setApproval] = useState<boolean>();
  const query = useApp(connection.app);
  const chosen = query.data?.actions.find(({ key }) => key === action);
  const asks = approval ?? chosen?.class !== 'read';
  const target = { app: keyIn(connection.app), action, connection: connection.title };
  const save = (params: JsonObject): Promise<void> => {
    const text = { id: id || freeId(action, steps), ...target, approval: asks || undefined, params };
    return edit({ step: after, action: 'insert_after', text }, revision);
  };
  return (
    <Loaded query={query}>
      {({ actions }) => (
        <>
          <Field label="Action" hint={chosen?.description}>
            <select value={action} onChange={(event) => setAction(event.target.value)}>
              <option value="">Choose…</option>
              {actions.map(({ key, title }) => (
                <option key={key} value={key}>
                  {title}
                </option>
              ))}
            </select>
          </Field>
          {chosen && (
            <StepForm key={action} target={target} written={{}} save={save}>
              <div className="pair">
                <Field label="Step id">
                  <input
                    value={id}
                    placeholder={freeId(action, steps)}
                    onChange={(event) => setId(event.target.value)}
                  />
                </Field>
                <Field label="After">
                  <select value={after} onChange={(event) => setAfter(event.target.value)}>
                    {steps.map((step) => (
                      <option key={step.id}>{step.id}</option>
                    ))}
                  </select>
                </Field>
              </div>
              <Choice
                type="checkbox"
                label="Ask a person first"
                hint="The run waits until someone accepts the exact arguments."
                checked={asks}
                onChange={() => setApproval(!asks)}
              />
            </StepForm>
          )}
        </>
      )}
    </Loaded>
  );
}

function freeId(action: string, steps: OutlineStep[]): string {
  const name = action.replace(/\W+/g, '_').slice(0, 50);
  let id = name;
  for (let count = 2; steps.some((step) => step.id === id); count++) id = `${name}_${count}`;
  return id;
}
