import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { fetchId } from '../../../src/catalogue/fetch-id.ts';
import type { ActionTest, Field as Parameter, ResolvedParameters } from '../../../src/catalogue/results/index.ts';
import { type Json, type JsonObject, own, parseJson, stringifyJson } from '../../../src/core/json.ts';
import { allPages } from '../api/call.ts';
import { useAction, useRead } from '../api/queries.ts';
import { useCan, useIdOf } from '../shell/me.tsx';
import { Loaded, Notice } from '../ui/feedback.tsx';
import { Form } from '../ui/form.tsx';
import { useDebounced } from '../ui/list.tsx';
import { SummaryButton } from '../ui/summary-button.tsx';
import { JsonBlock } from '../ui/value.tsx';
import { ParameterField, type Target } from './parameter-field.tsx';
import { isTemplate, StepValues } from './step-values.ts';

interface StepFormProps {
  target: Target;
  /** The step's params as the source has them. */
  written: JsonObject;
  save: (params: JsonObject) => Promise<void>;
  beside?: ReactNode;
  /** More fields, after the action's own. */
  children?: ReactNode;
}

async function resolve(target: Target, input: JsonObject): Promise<ResolvedParameters> {
  const pages = await allPages('resolve_parameters', { ...target, input });
  return { ...pages[0], data: pages.flatMap(({ data }) => data) };
}

/** The fields of an action, as the connected account has them for the values chosen so far. */
export function StepForm(props: StepFormProps): ReactNode {
  const app = useIdOf('app', props.target.app.split(':').at(-1));
  const schema = useRead('fetch', { id: fetchId('app', app, 'schema', props.target.action) });
  return (
    <Loaded query={schema} inPart>
      {(action) => {
        const computed = 'computed' in action ? action.computed : [];
        return <Fields {...props} groups={computed.flatMap((key) => (key.endsWith('.*') ? key.slice(0, -2) : []))} />;
      }}
    </Loaded>
  );
}

function Fields({ target, groups, save, beside, children, ...props }: StepFormProps & { groups: string[] }): ReactNode {
  const mayRun = useCan('run');
  const written = new StepValues(props.written, groups);
  // Holds only the fields that the person has changed. All other values are saved exactly as they were read.
  const [changes, setChanges] = useState<ReadonlyMap<string, Json | undefined>>(new Map());
  const values = [...changes].reduce((all, [key, value]) => all.with(key, value), written);
  const [tested, setTested] = useState<ActionTest>();
  const settled = useDebounced(stringifyJson(values.params));
  const query = useQuery({
    queryKey: ['resolve', target, settled],
    queryFn: () => resolve(target, parseJson(settled)),
    placeholderData: keepPreviousData,
  });
  const submit = useAction<void, FormData>(async () => {
    // The server converts what was entered to the type of its field: "12.5" becomes a number only for a column of numbers.
    const typed = new StepValues((await resolve(target, values.params)).params, groups);
    let saved = values;
    for (const [key, value] of changes) if (value !== undefined) saved = saved.with(key, typed.get(key) ?? value);
    await save(saved.params);
  });
  const set = (key: string, value: Json | undefined): void => {
    const next = new Map(changes).set(key, value);
    if (value === written.get(key)) next.delete(key);
    setChanges(next);
  };
  // Where one template gives a whole group, such as a row's columns, that template is the field to show.
  const shown = (fields: Parameter[]): Parameter[] => [
    ...fields.filter(({ key }) => {
      const group = values.groupOf(key);
      return (
        group === undefined || !isTemplate(values.get(group)) || written.get(key) !== undefined || changes.has(key)
      );
    }),
    ...groups.filter((group) => isTemplate(written.get(group))).map(groupField),
  ];
  const test = mayRun && query.data?.complete && !isTemplate(stringifyJson(values.params)) && (
    <SummaryButton
      label="Test"
      operation="test_action"
      input={{ ...target, input: values.params }}
      onDone={setTested}
    />
  );
  return (
    <Loaded query={query} inPart>
      {({ data: fields, invalid, input }) => (
        <Form
          action={submit}
          submit="Save step"
          beside={
            <>
              {test}
              {beside}
            </>
          }
        >
          {shown(fields).map((field) => (
            <ParameterField
              key={field.key}
              field={field}
              target={target}
              chosen={chosenIn(fields, input, field)}
              written={written.get(field.key)}
              value={values.get(field.key)}
              resolved={own(input, field.key)}
              error={invalid.find(({ key }) => key === field.key)?.message}
              onChange={(value) => set(field.key, value)}
            />
          ))}
          {invalid
            .filter(({ key }) => !shown(fields).some((field) => field.key === key))
            .map(({ key, message }) => (
              <Notice key={key} tone="bad">
                {message}{' '}
                <button type="button" className="link" onClick={() => set(key, undefined)}>
                  Remove {key}
                </button>
              </Notice>
            ))}
          <small>
            A value can hold a template, such as <code>{'{{ trigger.input.name }}'}</code>.
          </small>
          {children}
          {tested?.status === 'success' && <JsonBlock of={tested.data} />}
          {tested && tested.status !== 'success' && <Notice>The test waits for an answer in the inbox.</Notice>}
        </Form>
      )}
    </Loaded>
  );
}

function groupField(key: string): Parameter {
  const description = 'One template gives all of these. Clear it to fill them in one by one.';
  return { key, label: key, type: 'text', required: false, dynamic: false, dependent: false, description };
}

/** The values of the fields above `field`, which are all that its options can depend on. */
function chosenIn(fields: Parameter[], input: JsonObject, field: Parameter): JsonObject {
  const above = field.dynamic && field.dependent ? fields.slice(0, fields.indexOf(field)) : [];
  return Object.fromEntries(above.map(({ key }) => [key, own(input, key)]));
}
