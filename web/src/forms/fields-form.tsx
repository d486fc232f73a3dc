import type { UseMutationResult } from '@tanstack/react-query';
import { type ReactNode, useEffect, useEffectEvent, useRef, useState } from 'react';
import { isFault } from '../../../src/core/fault.ts';
import { type JsonObject, own } from '../../../src/core/json.ts';
import { Failure, Notice } from '../ui/feedback.tsx';
import { Form } from '../ui/form.tsx';
import { useLeaveGuard } from '../ui/unsaved.tsx';
import { type Entries, isIdentical } from './entries.ts';
import { errorsOfFault } from './errors.ts';
import type { FieldError, Member } from './field.ts';
import { Fields } from './fields.tsx';

/**
 * Shares out a refusal between the fields that it is about and `failure`, which goes below them. An error beside a field
 * goes once that field changes. `keyOf` gives the key of the member that the server calls `name`.
 */
export function useRefusal(
  error: Error | null,
  members: readonly Member[],
  values: JsonObject,
  keyOf: (name: string) => string | undefined = (name) => name,
): { errors: FieldError[]; failure: ReactNode } {
  const [refused, setRefused] = useState({ error, values });
  if (refused.error !== error) setRefused({ error, values });
  const memberOf = (name: string): Member | undefined => members.find(({ key }) => key === keyOf(name));
  // Only a name that is no ordinary word can be told from one.
  const withLabels = (message: string): string =>
    message.replace(/(?<![\w"/.])[a-z]+(?:[A-Z_][a-z]+)+(?![\w"/])/g, (name) => {
      const member = memberOf(name);
      return member ? `“${member.label}”` : name;
    });
  const all = errorsOfFault(error);
  const placed = all.flatMap(({ path, message }) => {
    const whole = memberOf(path.join('.'));
    const key = (whole ?? memberOf(String(path[0])))?.key;
    return key === undefined ? [] : { key, path: [key, ...(whole ? [] : path.slice(1))], message: withLabels(message) };
  });
  const errors = placed.filter(({ key }) => isIdentical(own(values, key), own(refused.values, key)));
  if (placed.length > 0 && placed.length === all.length) {
    return {
      errors,
      failure: errors.length > 0 && <Marked error={error} />,
    };
  }
  return {
    errors,
    failure: <Failure error={isFault(error) ? error.with({ message: withLabels(error.message) }) : error} />,
  };
}

/** In a long form the marked field may be far from the button, so it takes the focus. */
function Marked({ error }: { error: Error | null }): ReactNode {
  const note = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (error) note.current?.closest('form')?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus();
  }, [error]);
  return (
    <div ref={note}>
      <Notice tone="bad">Correct what is marked, then try again.</Notice>
    </div>
  );
}

interface FieldsFormProps<Result> {
  of: readonly Member[];
  entries: Entries;
  /** It reads the values from `entries`. */
  action: UseMutationResult<Result, Error, void>;
  submit: string;
  danger?: boolean;
  beside?: ReactNode;
  keyOf?: (name: string) => string | undefined;
  /** Shown above the fields. */
  children?: ReactNode;
}

/** A whole form: its fields, the server's errors beside them, and a question before what was entered is lost. */
export function FieldsForm<Result>({ of, entries, keyOf, children, ...form }: FieldsFormProps<Result>): ReactNode {
  const { action } = form;
  const { errors, failure } = useRefusal(action.error, of, entries.values, keyOf);
  useLeaveGuard(entries.changed.length > 0 && !action.isPending && !action.isSuccess, 'this form');
  // An action succeeds only once what it saved has been read again, so the base then has the new values.
  const clear = useEffectEvent(entries.clear);
  useEffect(() => void (action.isSuccess && clear()), [action.isSuccess]);
  const change = (values: JsonObject): void => {
    if (action.isSuccess) action.reset();
    entries.set(values);
  };
  return (
    <Form {...form} action={{ ...action, mutate: () => action.mutate() }} failure={failure}>
      {children}
      <Fields of={of} values={entries.values} onChange={change} errors={errors} />
    </Form>
  );
}
